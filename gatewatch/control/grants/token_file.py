"""A gate's own bypass file. grants.sh places and takes it by the same steps."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Means
from gatewatch.model.grants import Grant
from gatewatch.model.session import Session
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, read_regular

_LONGEST_HOOK = 600


def busy_folder(paths: Paths) -> Path:
    return paths.data_dir / "busy"


def token_key(token: str) -> str:
    return hashlib.sha256(os.fsencode(token)).hexdigest()[:16]


def _placed(paths: Paths, token: str) -> Path:
    """While this exists, the file at `token` is gatewatch's."""
    return busy_folder(paths) / f"{token_key(token)}.placed"


def _kept(token: str) -> str:
    return f"{token}.gatewatch-kept"


def token_text(grant: Grant) -> bytes:
    return f"{grant.reason or 'Bypassed by the operator'}\n".encode()


def write_token(path: Path, grant: Grant) -> None:
    """Dated ahead, so that it is newer than any file that the gate refreshes before it looks."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(token_text(grant))
    ahead = int(grant.expires) + _LONGEST_HOOK
    os.utime(path, (ahead, ahead))


class TokenFile(Means):
    def made(self, entry: Entry) -> bool:
        """It is asked last, and also takes a grant whose change has been undone."""
        return True

    def open(self, entry: Entry) -> None:
        """A file that is already there is kept beside it."""
        token, placed = entry.token, _placed(self.paths, entry.token)
        if placed.exists() and os.path.lexists(token):
            return
        if os.path.lexists(token):
            os.replace(token, _kept(token))
        private_dir(busy_folder(self.paths))
        placed.touch(0o600)
        Path(token).parent.mkdir(parents=True, exist_ok=True)
        write_token(Path(token), entry.grant)

    def undo(self, entry: Entry, projects: Iterable[str] = ()) -> None:
        if not entry.token:
            return
        file, placed = self.located(entry, projects), _placed(self.paths, entry.token)
        if placed.exists():
            for path in (entry.token, file, placed):
                Path(path).unlink(missing_ok=True)
        if os.path.lexists(_kept(file)) and not os.path.lexists(file):
            os.replace(_kept(file), file)

    def has_lapsed(self, entry: Entry) -> bool:
        """Some gates use their bypass file up."""
        in_place = entry.anchor is None or entry.anchor.is_at(entry.anchor.path)
        return bool(entry.token) and not self.sees_calls and in_place and not os.path.lexists(entry.token)

    def likely_cause(self, entry: Entry, session: Session) -> str:
        return f"the gate still refuses with {entry.token} in place; check `bypass_file` in the config against the gate"

    def bears_the_change(self, entry: Entry, file: str) -> bool:
        with suppress(OSError):
            return read_regular(file, len(token_text(entry.grant)) + 1) == token_text(entry.grant)
        return False

    def fault(self, entry: Entry, file: str) -> str:
        back = self.bears_the_change(entry, file)
        return f"The bypass file {file} is back, which opens {entry.grant.label}" if back else ""

    def committed_fault(self, entry: Entry, file: str, content: bytes) -> str:
        if content != token_text(entry.grant):
            return ""
        return f"The bypass file {file} is in the latest commit, and opens {entry.grant.label}; remove it there"

    def shut_again(self, entry: Entry, file: str) -> None:
        Path(file).unlink(missing_ok=True)

    def shutting(self, entry: Entry, file: str) -> tuple[str, str]:
        return f"Delete {file}", ""
