"""How the shim knows one tool call when it is made again. `gw_is_the_call` in grants.sh reads this."""

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of
from gatewatch.errors import GatewatchError

# An agent words these anew at each try, and they do not change what is done.
_FREE = {"Bash": ("description", "timeout"), "PowerShell": ("description", "timeout"), "Agent": ("description",)}


def pattern(given: Record) -> bytes:
    """Lines: the tool, the folder, the fields that may differ, and each other field as the client writes it."""
    if "tool_input" not in given:
        raise GatewatchError("the refused call is not near the end of the transcript, so it cannot be singled out")
    fields, free = table_of(given["tool_input"]), _FREE.get(given["tool_name"], ())
    folder = b"" if "file_path" in fields else _member("cwd", given["cwd"])  # That path is absolute.
    members = (_member(name, value) for name, value in fields.items() if name not in free)
    lines = (given["tool_name"].encode(), folder, "|".join(free).encode(), *members, b"end")
    return b"".join(line + b"\n" for line in lines)


def _member(name: str, value: object) -> bytes:
    return orjson.dumps({name: value})[1:-1]
