"""Goes on checking a file that a grant changed, since git can bring the change back after it was undone."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gatewatch.control.grants.journal import Entry, Removal
from gatewatch.control.grants.means import means_of
from gatewatch.control.grants.moves import Anchor, whereabouts
from gatewatch.control.offers import refuse
from gatewatch.model.audit import RECHECK
from gatewatch.model.grants import Grant
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.store import audit
from gatewatch.system import git_files
from gatewatch.system.files import read_regular, write_atomically

_CHECKED_FOR = 7 * 86400


class Recheck(Struct):
    grant: Grant
    file: str
    anchor: Anchor | None
    removal: Removal | None
    """None where the file is a token."""
    until: float
    restored: bool = False
    """It has been seen to be shut, so its project may now go without alarm."""
    reopened: float = 0.0
    """When it was first seen to be open again, while it is."""

    def located(self, projects: Iterable[str]) -> str:
        return whereabouts(self.file, self.anchor, projects)

    @property
    def entry(self) -> Entry:
        """As much of the ended grant as its means needs."""
        return Entry(self.grant, "", 0, False, token="" if self.removal else self.file, removal=self.removal)

    def fault(self, paths: Paths, file: str) -> str:
        gone = self.restored and not Path(file).parent.parent.is_dir()
        return "" if gone else means_of(paths, self.entry).fault(self.entry, file)


def folder(paths: Paths) -> Path:
    return paths.state_dir / "rechecks"


def _path(paths: Paths, recheck: Recheck) -> Path:
    return folder(paths) / f"{recheck.grant.id}.json"


def _save(paths: Paths, recheck: Recheck) -> None:
    write_atomically(_path(paths, recheck), msgspec.json.encode(recheck))


def forget(paths: Paths, recheck: Recheck) -> None:
    _path(paths, recheck).unlink(missing_ok=True)


def begin(paths: Paths, entry: Entry, projects: Iterable[str]) -> bool:
    """Call it once the change is undone. Says whether the gate is then seen to be back in place."""
    taken = entry.removal and replace(entry.removal, before=b"", after=b"")
    recheck = Recheck(entry.grant, entry.changed_file, entry.anchor, taken, time.time() + _CHECKED_FOR)
    for earlier in load_all(paths):
        if (earlier.file, earlier.removal, earlier.grant.reason) == (recheck.file, taken, entry.grant.reason):
            forget(paths, earlier)
    recheck.restored = not recheck.fault(paths, recheck.located(projects))
    _save(paths, recheck)
    return recheck.restored


def load_all(paths: Paths) -> list[Recheck]:
    found = []
    for file in sorted(folder(paths).glob("[!.]*.json")):
        with suppress(OSError, msgspec.DecodeError):
            found.append(msgspec.json.decode(read_regular(file), type=Recheck))
    return found


def reopened(
    paths: Paths, checked: list[Recheck], in_force: list[Entry], projects: list[str]
) -> list[tuple[Recheck, str]]:
    """Each with its file as it is named now. A gate that a new grant holds open is no fault."""
    granted = [(entry.changed_file, entry.removal and entry.removal.entry) for entry in in_force]
    ungranted = (each for each in checked if (each.file, each.removal and each.removal.entry) not in granted)
    return [(each, file) for each in ungranted if each.fault(paths, file := each.located(projects))]


def review(
    paths: Paths, db: sqlite3.Connection, in_force: list[Entry], projects: list[str], snapshot: Snapshot
) -> None:
    """Adds each gate that is open again to `snapshot`, with an alarm. It is checked for as long as that lasts."""
    checked = load_all(paths)
    faults = {each.grant.id: each.fault(paths, file) for each, file in reopened(paths, checked, in_force, projects)}
    snapshot.reopened = [each.grant for each in checked if each.grant.id in faults]
    for recheck in checked:
        fault = faults.get(recheck.grant.id, "")
        if fault:
            snapshot.notices.append(_alarm(recheck, fault))
        with suppress(OSError, sqlite3.Error):
            _keep_up(paths, db, recheck, fault)


def _alarm(recheck: Recheck, fault: str) -> Notice:
    grant = recheck.grant.id
    return Notice(
        f"{fault}. Its grant has ended. `gatewatch revoke {grant}` shuts it again; "
        f"`gatewatch revoke {grant} --accept` says that this is meant",
        "alarm",
        f"reopened/{grant}/{recheck.until:.3f}",  # Shutting it moves `until`, and nothing does while it is open.
    )


def _keep_up(paths: Paths, db: sqlite3.Connection, recheck: Recheck, fault: str) -> None:
    grant = recheck.grant
    if fault and not recheck.reopened:
        audit.record(
            db, RECHECK, result="open again", actor="gatewatch", session=grant.session or "",
            target=grant.label, detail=fault, grant=grant.id,
        )  # fmt: skip
        _save(paths, replace(recheck, reopened=time.time()))
    elif not fault and recheck.reopened:
        _save(paths, replace(recheck, restored=True, reopened=0.0, until=time.time() + _CHECKED_FOR))
    elif not fault and time.time() > recheck.until:
        forget(paths, recheck)


def shut_again(paths: Paths, recheck: Recheck, file: str) -> None:
    means_of(paths, recheck.entry).shut_again(recheck.entry, file)
    refuse(recheck.fault(paths, file))


def committed_open(paths: Paths, projects: list[str]) -> Iterator[str]:
    """The changes that went into a commit, from which any checkout or clone gets them."""
    for recheck in load_all(paths):
        content, entry = git_files.as_committed(file := recheck.located(projects)), recheck.entry
        if content is not None and (fault := means_of(paths, entry).committed_fault(entry, file, content)):
            yield fault
