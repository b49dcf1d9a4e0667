"""The only way that gatewatch edits a settings file.

An edit is atomic and backed up. It keeps the file's mode, its symlink and every byte that it is not about,
and it is made again on top of another writer's concurrent change.
"""

import codecs
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths
from gatewatch.system import json_edit
from gatewatch.system.files import explain, locked, private_dir, read_regular, staged, write_atomically
from gatewatch.system.json_edit import Place

_ATTEMPTS = 20
_KEPT_BACKUPS = 50


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")


class Settings:
    """One file's content. The methods change only this copy."""

    def __init__(self, path: Path, saved: bytes | None) -> None:
        self.path, self.saved = path, saved
        self.load(saved or b"")

    def load(self, data: bytes) -> None:
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        try:
            text = data.removeprefix(self._mark).decode()
            self._text = text if text.strip() else "{}\n"
            if not isinstance(json.loads(self._text, parse_constant=_no_constant), dict):
                raise ValueError("it is not an object in { }")
        except UnicodeDecodeError:
            raise GatewatchError(f"{self.path} is not UTF-8, so it was left alone; save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise GatewatchError(f"{self.path} is not valid JSON, so it was left alone: {error}") from None

    def to_bytes(self) -> bytes:
        return self._mark + self._text.encode()

    def get(self, *place: str | int) -> Any:
        """None if there is no such value."""
        value = json.loads(self._text)
        for key in place:
            members = dict(enumerate(value)) if isinstance(value, list) else value
            value = members.get(key) if isinstance(members, dict) else None
        return value

    def put(self, place: Place, key: str, value: object) -> None:
        self._provide(place, {})
        if self.get(*place, key) != value:
            self._text = json_edit.put(self._text, place, key, value)

    def insert(self, place: Place, index: int | None, value: object) -> None:
        self._provide(place, [])
        self._text = json_edit.insert(self._text, place, len(self.get(*place)) if index is None else index, value)

    def delete(self, place: Place, key: str | int) -> None:
        if self.get(*place, key) is not None:
            self._text = json_edit.delete(self._text, place, key)

    def _provide(self, place: Place, empty: dict[str, Any] | list[Any]) -> None:
        found = self.get(*place)
        if found is None:
            self.put(place[:-1], str(place[-1]), empty)
        elif type(found) is not type(empty):
            name, shape = ".".join(map(str, place)), json.dumps(empty)
            raise GatewatchError(f"{self.path} was left alone: `{name}` must be written in {shape[0]} {shape[1]}")


def _read(path: Path) -> bytes | None:
    try:
        return read_regular(path)
    except FileNotFoundError:
        return None


def read_settings(path: Path) -> Settings:
    """A missing file reads as empty. A file that is empty or broken may be half-written, so it is read again."""
    try:
        for _ in range(5):
            data = _read(path)
            with suppress(GatewatchError):
                if data != b"":
                    return Settings(path, data)
            time.sleep(0.04)
        return Settings(path, _read(path))
    except OSError as error:
        raise GatewatchError(f"cannot read {explain(error)}") from None


def backup_folder(paths: Paths) -> Path:
    return paths.state_dir / "backups"


def _back_up(paths: Paths, path: Path, data: bytes) -> None:
    folder, source = backup_folder(paths), hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    owner = (path.parent.parent.name if path.parent.name == ".claude" else path.parent.name).lstrip(".")[:60]
    stamp = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}.{time.time_ns() % 10**9:09}"
    write_atomically(folder / f"{owner}-{source}-{stamp}-{path.name}", data)
    # The first backup is the file as it was before gatewatch ever touched it.
    for old in sorted(folder.glob(f"*-{source}-*"))[1:-_KEPT_BACKUPS]:
        old.unlink(missing_ok=True)


def _swap(target: Path, expected: bytes | None, data: bytes) -> bytes | None:
    """Write `data` if the file still holds `expected`. Returns what the file held in its last moment."""
    with ExitStack() as stack:
        old = None if expected is None else stack.enter_context(target.open("rb"))
        mode = stat.S_IMODE(os.fstat(old.fileno()).st_mode) if old else 0o600
        private_dir(target.parent)
        draft = stack.enter_context(staged(target, data, mode))
        if old:
            with suppress(OSError):
                os.chown(draft, os.fstat(old.fileno()).st_uid, os.fstat(old.fileno()).st_gid)
        if _read(target) != expected:
            raise InterruptedError
        draft.replace(target)
        return old.read() if old else None


def edit_settings(paths: Paths, path: Path, change: Callable[[Settings], None], *, back_up: bool = True) -> None:
    """`change` may be called again, on newer content."""
    try:
        with locked(backup_folder(paths)):
            settings = read_settings(path)
            on_disk = settings.saved
            for _ in range(_ATTEMPTS):
                before = settings.to_bytes()
                change(settings)
                after = Settings(path, settings.to_bytes()).to_bytes()
                if after == before and on_disk == settings.saved:
                    return
                if back_up and settings.saved is not None:
                    _back_up(paths, path, settings.saved)
                try:
                    last = _swap(Path(os.path.realpath(path)), on_disk, after)
                except (InterruptedError, FileNotFoundError):
                    settings = read_settings(path)
                    on_disk = settings.saved
                    continue
                if last == on_disk or not _is_whole(path, last):
                    return
                # Someone wrote into the old file just as it was replaced.
                settings, on_disk = Settings(path, last), after
    except OSError as error:
        raise GatewatchError(f"{path} was left alone: {explain(error)}") from None
    raise GatewatchError(f"{path} keeps changing under another writer; try again")


def _is_whole(path: Path, data: bytes | None) -> bool:
    try:
        return bool(data and Settings(path, data))
    except GatewatchError:
        return False
