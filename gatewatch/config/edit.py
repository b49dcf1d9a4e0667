"""Changes one table of the config file, and leaves every other byte as it was.

Comments, order, line endings, a byte order mark, a symlink and the file's mode all stay. The new text is loaded first,
and then replaces the file in one step. A file that does not load is left alone.
"""

import codecs
import os
import re
import stat
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from gatewatch.config import Config
from gatewatch.config.load import parse_config
from gatewatch.errors import ConfigError, GatewatchError
from gatewatch.system.files import explain, private_dir, read_regular, staged
from gatewatch.text import decode_saved

Value = str | bool | list[str] | None
"""None removes the key."""

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Edit(NamedTuple):
    table: str
    values: dict[str, Value]
    place: int | None = None
    """Which of the `[[table]]` blocks; one past the last adds a block. None for a plain `[table]`."""
    known_by: dict[str, str] = {}
    """What tells an existing block from the others, for the operator."""

    def toml(self) -> str:
        header = f"[{self.table}]" if self.place is None else f"[[{self.table}]]"
        kept = {key: value for key, value in (self.known_by | self.values).items() if value is not None}
        removed = "".join(f"# {key} is removed\n" for key, value in self.values.items() if value is None)
        return f"{header}\n{tomlkit.dumps(kept)}{removed}"

    def change(self, tables: Any) -> None:
        """Either plain data or a tomlkit document."""
        if self.place is None:
            block = tables.setdefault(self.table, {})
        elif self.place < len(blocks := tables.setdefault(self.table, [])):
            block = blocks[self.place]
        else:
            blocks.append(dict(self.values))
            return
        for key, value in self.values.items():
            if value is None:
                block.pop(key, None)
            elif isinstance(value, list) and key in block:  # Item by item, since each may have a comment.
                for item in [item for item in block[key] if item not in value]:
                    block[key].remove(item)
                block[key].extend([item for item in value if item not in block[key]])
            else:
                block[key] = value


class ConfigFile:
    """The file as it is now, which may be ahead of the config in force. Raises ConfigError if it does not load."""

    def __init__(self, path: Path) -> None:
        self.path, self._target = path, Path(os.path.realpath(path))
        try:
            self._saved = self._read()
            text = decode_saved(self._saved or b"")
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"{path} is left alone, since it cannot be read: {explain(error)}") from None
        self.config = parse_config(text, f"{path} is left alone, since it does not load")
        self.tables = tomllib.loads(text)
        """As written, with nothing of the recipes'."""

    def _read(self) -> bytes | None:
        try:
            return read_regular(self._target)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def after(self, edit: Edit) -> tuple[bytes, Config]:
        """The new content, which has been loaded and holds that change and no other."""
        saved = self._saved or b""
        mark = next(mark for mark in _MARKS if saved.startswith(mark))
        wanted = tomllib.loads(decode_saved(saved))
        edit.change(wanted)
        with suppress(TOMLKitError, tomllib.TOMLDecodeError):
            data = mark + _edited(saved[len(mark) :].decode(_MARKS[mark]), edit).encode(_MARKS[mark])
            if tomllib.loads(decode_saved(data)) == wanted:
                return data, parse_config(decode_saved(data), "the config would not load")
        raise self._by_hand("its layout is one that gatewatch cannot keep", edit)

    def check_writable(self, edit: Edit) -> None:
        """A rename would replace a read-only file too, which is not what its owner meant."""
        folder = next(each for each in self._target.parents if os.path.exists(each))
        if self._saved is not None and not (os.access(self._target, os.W_OK) and self._target.stat().st_mode & 0o222):
            raise self._by_hand(f"{self._target} is read-only", edit)
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise self._by_hand(f"{folder} is not a folder that can be written", edit)

    def write(self, edit: Edit) -> None:
        data = self.after(edit)[0]
        self.check_writable(edit)
        try:
            old = None if self._saved is None else self._target.stat()
            private_dir(self._target.parent)
            with staged(self._target, data, stat.S_IMODE(old.st_mode) if old else 0o600) as draft:
                if old:
                    with suppress(PermissionError):
                        os.chown(draft, old.st_uid, old.st_gid)
                if self._read() != self._saved:
                    raise GatewatchError(f"{self.path} was saved by another program just now; ask again")
                draft.replace(self._target)
        except OSError as error:
            raise self._by_hand(explain(error), edit) from None

    def _by_hand(self, cause: str, edit: Edit) -> GatewatchError:
        verb = "Make its table read" if edit.known_by or edit.place is None else "Add this"
        return GatewatchError(f"{self.path} cannot be changed: {cause}. {verb}, by hand:\n\n{edit.toml()}")


def _edited(text: str, edit: Edit) -> str:
    """tomlkit is given only the table: in a whole file it would gather the `[[blocks]]` of one name together."""
    ending = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    parts, passed = _parts(text), 0
    for number, part in enumerate(parts):
        if (table := (_loaded(part) or {}).get(edit.table)) is None:
            continue
        inline = not part.lstrip().startswith("[")
        if edit.place is None or inline or edit.place == passed:
            document = tomlkit.parse(re.sub(r"\r\n?", "\n", part).removesuffix("\n") + "\n")
            (edit if edit.place is None or inline else edit._replace(place=0)).change(document)
            changed = document.as_string() if part.endswith(("\r", "\n")) else document.as_string().removesuffix("\n")
            return "".join([*parts[:number], changed.replace("\n", ending), *parts[number + 1 :]])
        passed += len(table)
    gap = "" if not text else ending if text.endswith(("\r", "\n")) else ending * 2
    return text + gap + edit.toml().replace("\n", ending)


def _parts(text: str) -> list[str]:
    """Each table from its header to its last value, and the comments between them as parts of their own."""
    tables: list[list[str]] = [[]]
    for line in _LINE.findall(text):
        if line.lstrip().startswith("[") and _loaded("".join(tables[-1])) is not None:  # Not in a list or a text.
            tables.append([])
        tables[-1].append(line)
    parts = []
    for lines in tables:
        end = len(lines)
        while end and (last := lines[end - 1].strip())[:1] in ("", "#"):
            if ('"""' in last or "'''" in last) and _loaded("".join(lines[: end - 1])) is None:
                break  # It is the end of a text.
            end -= 1
        parts += ["".join(lines[:end]), "".join(lines[end:])]
    return parts


def _loaded(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except tomllib.TOMLDecodeError:
        return None
