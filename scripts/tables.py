"""Writes the manual's tables of commands, keys and config from the code: `python -m scripts.tables`.

A table stands between `<!-- NAME -->` and `<!-- end -->` in a page. Each description is the first paragraph of a
command's help or of a config field's docstring, or a binding's help.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import get_args

import click
from msgspec import NODEFAULT
from msgspec.structs import FieldInfo, fields

from gatewatch.agents.registry import AGENTS
from gatewatch.cli.commands import COMMANDS
from gatewatch.cli.main import cli
from gatewatch.config import Config
from gatewatch.config.keys import BINDINGS
from gatewatch.config.types import Duration, Section

DOCS = Path(__file__).parent.parent / "docs"
_PLACE = re.compile(r"(?ms)^<!-- (?!end )([^\n]+) -->\n.*?^<!-- end -->$")
_LONGEST_DEFAULT = 70

Row = Sequence[str]


def _first_paragraph(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").partition("\n\n")[0].split())


def commands(group: Iterable[click.Command] = COMMANDS.values(), prefix: str = "") -> Iterator[Row]:
    for command in group:
        if isinstance(command, click.Group):
            yield from commands(command.commands.values(), f"{prefix}{command.name} ")
        else:
            _options, *arguments = command.collect_usage_pieces(click.Context(command))
            own = (each.opts[0] for each in command.params if isinstance(each, click.Option) and not each.hidden)
            flags = " ".join(f"`{flag}`" for flag in own)
            yield f"`{prefix}{' '.join([str(command.name), *arguments])}`", flags, _first_paragraph(command.help)


def shared_flags() -> Iterator[Row]:
    for flag in cli.params:
        if isinstance(flag, click.Option) and flag.expose_value:
            yield f"`{flag.opts[0]}`", flag.help or ""


def keys(place: str) -> Iterator[Row]:
    for name, binding in BINDINGS.items():
        if binding.place == place:
            yield f"`{binding.keys}`", binding.help, f"`{name}`"


def _field_docs(section: type[Section]) -> dict[str, str]:
    """Python keeps no docstring of a field, so they are read from the source."""
    docs = {agent.dirs_key: f"More folders of {agent.title} to watch." for agent in AGENTS}
    source = ast.parse(inspect.getsource(inspect.getmodule(section) or section))
    names = {base.__name__ for base in section.__mro__}
    for body in (node.body for node in source.body if isinstance(node, ast.ClassDef) and node.name in names):
        for pair in pairwise(body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    docs[name] = _first_paragraph(text)
    return docs


def _section_in(field: FieldInfo) -> type[Section] | None:
    kinds = (field.type, *get_args(field.type))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


def _default(field: FieldInfo) -> str:
    """As it is written in the file."""
    if field.required:
        return "required"
    value = field.default_factory() if field.default is NODEFAULT else field.default
    if value in (None, "", (), {}):
        return ""
    if isinstance(value, Duration):
        unit, size = next(each for each in (("h", 3600), ("m", 60), ("s", 1)) if value % each[1] == 0)
        value = f"{value / size:g}{unit}" if value else 0
    text = json.dumps(value, separators=(",", ":"))
    return f"`{text}`" if len(text) <= _LONGEST_DEFAULT else "built in"


def settings(section: type[Section], prefix: str = "") -> Iterator[Row]:
    docs = _field_docs(section)
    for field in fields(section):
        if inner := _section_in(field):
            yield from settings(inner, f"{prefix}{field.encode_name}.")
        else:
            yield f"`{prefix}{field.encode_name}`", _default(field), docs.get(field.name, "")


def tables() -> dict[str, list[Row]]:
    """By the name that places it, each with its heading first."""
    found: dict[str, list[Row]] = {
        "commands": [("Command", "Flags", "What it does"), *commands()],
        "flags": [("Flag", "Meaning"), *shared_flags()],
    }
    for place in dict.fromkeys(binding.place for binding in BINDINGS.values()):
        found[f"keys:{place}"] = [("Keys", "Action", "Id"), *keys(place)]
    for field in fields(Config):
        if section := _section_in(field):
            found[f"config:{field.encode_name}"] = [("Key", "Default", "Meaning"), *settings(section)]
    return found


def _markdown(table: list[Row]) -> str:
    head, *rows = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in table)
    return "\n".join([head, "|---" * len(table[0]) + "|", *rows])


def placed(page: str) -> list[str]:
    return _PLACE.findall(page)


def refreshed(page: str, current: dict[str, list[Row]]) -> str:
    return _PLACE.sub(lambda place: f"<!-- {place[1]} -->\n{_markdown(current[place[1]])}\n<!-- end -->", page)


def main() -> None:
    current = tables()
    for file in sorted(DOCS.glob("*.md")):
        old = file.read_text(encoding="utf-8")
        if (new := refreshed(old, current)) != old:
            file.write_text(new, encoding="utf-8")
            print(f"Updated docs/{file.name}")


if __name__ == "__main__":
    main()
