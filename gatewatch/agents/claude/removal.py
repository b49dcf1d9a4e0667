"""Takes one hook entry out of its settings file, and puts it back."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gatewatch.agents.claude.settings_edit import Settings, edit_settings, read_settings
from gatewatch.agents.claude.shim.status import ignored_edit
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.control.grants.journal import Entry, Removal
from gatewatch.control.grants.means import Means
from gatewatch.detect.labels import hook_label
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system import git_files
from gatewatch.system.files import read_regular


def _options(group: object) -> dict[str, Any] | None:
    if isinstance(group, dict) and isinstance(group.get("hooks"), list):
        return {key: value for key, value in group.items() if key != "hooks"}
    return None


def _groups(settings: Settings, removal: Removal) -> list[int]:
    """Those with the same matcher, the nearest to the original place first."""
    groups = settings.get("hooks", removal.event)
    found = [
        at for at, group in enumerate(groups if isinstance(groups, list) else []) if _options(group) == removal.group
    ]
    return sorted(found, key=lambda at: abs(at - removal.position[0]))


def _find(settings: Settings, removal: Removal) -> tuple[int, int] | None:
    for group in _groups(settings, removal):
        entries = settings.get("hooks", removal.event, group, "hooks")
        if removal.entry in entries:
            return group, entries.index(removal.entry)
    return None


def _is_entry_of(entry: object, hook: HookDef) -> bool:
    texts = [entry.get(key) for key in ("command", "url", "prompt", "tool")] if isinstance(entry, dict) else []
    return any(isinstance(text, str) and text and text in hook.command for text in texts)


def prepare_removal(hook: HookDef) -> Removal:
    """Changes nothing yet."""
    settings, (group, index) = read_settings(Path(hook.source)), hook.position
    place = ("hooks", hook.event, group)
    entry, options = settings.get(*place, "hooks", index), _options(settings.get(*place))
    if options is None or not _is_entry_of(entry, hook):
        raise GatewatchError(f"{hook.source} has changed and no longer has that hook in its place; try again")
    before = settings.to_bytes()
    settings.delete((*place, "hooks"), index)
    removal = Removal(hook.source, hook.event, options, hook.position, entry, before, settings.to_bytes())
    removal.committed = _is_in(hook.source, removal, git_files.as_committed(hook.source) or b"")
    return removal


def _is_in(file: str, removal: Removal, content: bytes | None = None) -> bool:
    """Whether the file, or `content`, has that hook on that event. Its matcher or its timeout may have been edited."""
    return _command(removal) in _commands(file, removal.event, content)


def _is_rewritten(file: str, removal: Removal) -> bool:
    """The file has that hook in other words only. That may be a repair, or the agent's way of keeping it off."""
    taken, present = _command(removal), _commands(file, removal.event)
    return taken not in present and hook_label(taken) in map(hook_label, present)


def _command(removal: Removal) -> str:
    [taken] = read_hooks({removal.event: [{"hooks": [removal.entry]}]}, removal.file, "user", "")
    return taken.command


def _commands(file: str, event: str, content: bytes | None = None) -> list[str]:
    try:
        settings = read_settings(Path(file)) if content is None else Settings(Path(file), content)
    except GatewatchError:
        return []
    return [hook.command for hook in read_hooks(settings.get("hooks"), file, "user", "") if hook.event == event]


def _take_out(paths: Paths, removal: Removal) -> None:
    def change(settings: Settings) -> None:
        if settings.saved == removal.before:
            settings.load(removal.after)
        elif found := _find(settings, removal):
            settings.delete(("hooks", removal.event, found[0], "hooks"), found[1])
        else:
            raise GatewatchError(f"{removal.file} no longer has that hook")

    edit_settings(paths, Path(removal.file), change)


def _put_back(paths: Paths, removal: Removal) -> None:
    """Does nothing if the entry is there already, or if the file's folder is gone."""

    def change(settings: Settings) -> None:
        place = ("hooks", removal.event)
        if settings.saved == removal.after:
            settings.load(removal.before)
        elif _find(settings, removal):
            return
        elif groups := _groups(settings, removal):
            settings.insert((*place, groups[0], "hooks"), removal.position[1], removal.entry)
        else:
            settings.insert(place, removal.position[0], {**removal.group, "hooks": [removal.entry]})

    if Path(removal.file).parent.is_dir():
        # No backup: a full state folder must not keep a gate open.
        edit_settings(paths, Path(removal.file), change, back_up=False)


class SettingsRemoval(Means):
    def made(self, entry: Entry) -> bool:
        return entry.removal is not None

    def open(self, entry: Entry) -> None:
        _take_out(self.paths, _taken(entry))

    def undo(self, entry: Entry, projects: Iterable[str] = ()) -> None:
        self.shut_again(entry, self.located(entry, projects))

    def obstacle(self, entry: Entry, session: Session) -> str:
        return ignored_edit(session)

    def bears_the_change(self, entry: Entry, file: str) -> bool:
        with suppress(OSError):
            return read_regular(file) == _taken(entry).after
        return False

    def fault(self, entry: Entry, file: str) -> str:
        label = entry.grant.label
        if _is_in(file, _taken(entry)):
            return ""
        if not Path(file).parent.is_dir():
            return f"{label} was taken out of {file}, whose folder has gone, and a moved copy would lack it"
        if _is_rewritten(file, _taken(entry)):
            return f"{label} has another command in {file} than before its bypass"
        return f"{label} is missing from {file}, so it checks nothing"

    def committed_fault(self, entry: Entry, file: str, content: bytes) -> str:
        if not _taken(entry).committed or _is_in(file, _taken(entry), content):
            return ""
        return f"The latest commit of {file} lacks {entry.grant.label}; commit the file with that hook in it"

    def shut_again(self, entry: Entry, file: str) -> None:
        _put_back(self.paths, replace(_taken(entry), file=file))

    def shutting(self, entry: Entry, file: str) -> tuple[str, str]:
        grant = entry.grant
        warning = (
            f"{file} has {grant.label} with another command now, and the old entry goes in beside it. If you rewrote "
            f"it, delete the old one afterwards and run `gatewatch revoke {grant.id} --accept`."
        )
        return f"Put {grant.label} back into {file}", warning if _is_rewritten(file, _taken(entry)) else ""


def _taken(entry: Entry) -> Removal:
    assert entry.removal
    return entry.removal
