"""Tables and JSON for the command line."""

import re
import shutil
import sys
from collections.abc import Iterable, Sequence

import click
import orjson

from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import clean, one_line

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

# DEL, C1 and bidi controls, as UTF-8. JSON may hold them raw, but a terminal would obey them.
# Each pattern starts with a literal, which makes the search many times faster than one alternation.
_RAW_CONTROLS = (b"\x7f", b"\xc2[\x80-\x9f]", b"\xd8\x9c", b"\xe2(?:\x80[\x8e\x8f\xa8-\xae]|\x81[\xa6-\xa9])")
_ITEMS_AT_ONCE = 32


def print_json(document: object) -> None:
    click.echo(_escaped(_encoded(document)))


def print_json_listing(name: str, items: Sequence[bytes], rest: dict[str, object]) -> None:
    """`items` are JSON already. They are written a few at a time, since together they may be a hundred megabytes."""
    start, _, end = _encoded({name: [], **rest}).partition(b"[]")
    click.echo(start + b"[", nl=False)
    for first in range(0, len(items), _ITEMS_AT_ONCE):
        click.echo(_escaped(b",".join([b""] * bool(first) + [*items[first : first + _ITEMS_AT_ONCE]])), nl=False)
    click.echo(b"]" + _escaped(end))


def _encoded(document: object) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 if sys.stdout.isatty() else 0)


def _escaped(data: bytes) -> bytes:
    for pattern in _RAW_CONTROLS:
        if pattern[:1] in data:
            data = re.sub(pattern, lambda found: b"\\u%04x" % ord(found[0].decode()), data)
    return data


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may hold a transcript's words."""
    click.echo(clean(text), err=err)


def with_hosts(
    headers: Sequence[str], rows: Iterable[Sequence[object]], hosts: Iterable[str | None], snapshot: Snapshot, at: int
) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
    """A table with a column for each row's host, where there are several."""
    if not snapshot.several_hosts:
        return headers, rows
    named = ((*row[:at], host_label(host), *row[at:]) for row, host in zip(rows, hosts, strict=True))
    return (*headers[:at], "HOST", *headers[at:]), named


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal, the widest columns are cut until the table fits."""
    table = [list(headers), *([one_line(str(cell), 400) for cell in row] for row in rows)]
    widths = [max(_width(row[column]) for row in table) for column in range(len(headers))]
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - 2 * (len(widths) - 1)
        while sum(widths) > room and max(widths) > 10:
            widths[widths.index(max(widths))] -= 1
    click.echo("\n".join("  ".join(map(_fit, row, widths)).rstrip() for row in table))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fit(text: str, width: int) -> str:
    if _width(text) > width:
        text = text[: width - 1]
        while _width(text) > width - 1:
            text = text[:-1]
        text += "…"
    return text + " " * (width - _width(text))
