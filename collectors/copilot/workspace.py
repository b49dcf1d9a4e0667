"""What a session's folder says of it, beside its event log."""

import os
from contextlib import suppress
from typing import NamedTuple

from gatewatch.collectors.records import table_of, text_field
from gatewatch.system.files import read_regular
from gatewatch.text import encodable

SESSIONS, LOG, WORKSPACE = "session-state", "events.jsonl", "workspace.yaml"
_LONGEST = 1 << 18


class Workspace(NamedTuple):
    project: str = ""
    name: str = ""
    named_by_user: bool = False
    hosted: bool = False
    """A program drives the client through its SDK."""


def session_id(path: str) -> str:
    """Early versions kept `ID.jsonl` where later ones keep `ID/events.jsonl`."""
    folder, name = os.path.split(path.removesuffix(".zst"))
    return os.path.basename(folder) if name == LOG else name.removesuffix(".jsonl")


def read_workspace(folder: str) -> Workspace:
    import yaml

    with suppress(OSError, ValueError, RecursionError, yaml.YAMLError):
        fields = table_of(yaml.load(read_regular(f"{folder}/{WORKSPACE}", _LONGEST), yaml.BaseLoader))
        return Workspace(
            encodable(text_field(fields, "git_root") or text_field(fields, "cwd")),
            encodable(text_field(fields, "name") or text_field(fields, "summary")),
            fields.get("user_named") == "true",
            text_field(fields, "client_name") not in ("", "github/cli"),
        )
    return Workspace()
