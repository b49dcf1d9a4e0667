"""A grant as the shim sees it: a folder of rules, each naming the one kind of call that it applies to.

grants.sh reads these files, and records each use in `calls`.
"""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gatewatch.collectors.shim_log import shell_time
from gatewatch.control.grants import token_file
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Call
from gatewatch.control.shim.hook_list import hook_id, list_hooks, spellings
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir
from gatewatch.text import encodable

ANY = "*"
KEEP_CLEAR = "keep-clear"
"""The kind of a rule that opens nothing: its hook must not run while a token is in place."""

_ONE_CALL = "one-call"
"""It stands in place of the tools, so that a shim which does not know it lets nothing through."""


class ShimRule(Struct, frozen=True):
    kind: str
    hook: HookDef
    agent: str = ""
    """A subagent's id; empty for the session itself."""
    tools: tuple[str, ...] = ()
    turn: str = ANY
    uses: str = "many"
    """Or `once`; or `refusal`, for a note that waits for one."""
    value: str = ""
    extra: str = ""
    call: bytes = b""
    """Holds the rule to one call, in the form that `gw_is_the_call` reads."""


def _open_folder(paths: Paths, grant_id: str) -> Path:
    return paths.data_dir / "grants" / grant_id


def _shut_folder(paths: Paths, grant_id: str) -> Path:
    """The shim's search skips names that start with a dot."""
    return paths.data_dir / "grants" / f".{grant_id}"


def _encode(entry: Entry, rule: ShimRule) -> bytes:
    grant = entry.grant
    root = f"{rule.hook.plugin_versions}/*" if rule.hook.plugin_versions else rule.hook.plugin_root
    root = ANY if rule.hook.wrapper else root  # Not every client tells a hook its plugin's folder.
    tools = f" {' '.join(rule.tools)} " if rule.tools else ANY
    fields = (
        rule.kind, grant.session or ANY, rule.agent, rule.hook.event, root,
        _ONE_CALL if rule.call else tools, rule.turn,
        int((grant.created - 2) * 1000), int(grant.expires * 1000), entry.boot, entry.deadline,
        rule.uses, rule.value, rule.extra, "end",
    )  # fmt: skip
    return b"".join(encodable(str(field)).replace("\0", "").encode() + b"\0" for field in fields)


def open_rules(paths: Paths, entry: Entry, rules: Sequence[ShimRule]) -> None:
    """All of them open at once, or none does."""
    list_hooks(paths, (rule.hook for rule in rules))
    draft = private_dir(_shut_folder(paths, entry.grant.id))
    files = {"calls": b""} | {
        f"{hook_id(line)}.{number}": _encode(entry, rule)
        for number, rule in enumerate(rules)
        for line in spellings(rule.hook)
    }
    if call := next((rule.call for rule in rules if rule.call), b""):
        files[_ONE_CALL] = call
    for name, data in files.items():
        (draft / name).touch(0o600)
        (draft / name).write_bytes(data)
    if entry.token:
        private_dir(token_file.busy_folder(paths))
    draft.rename(_open_folder(paths, entry.grant.id))


def supply_token(paths: Paths, entry: Entry) -> None:
    """Until then, a token's rules only make the hooks that read it keep clear."""
    folder = _open_folder(paths, entry.grant.id)
    token_file.write_token(folder / "draft", entry.grant)
    (folder / "draft").rename(folder / "token")


def withhold_token(paths: Paths, grant_id: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        (_open_folder(paths, grant_id) / "token").unlink()
        time.sleep(0.05)  # For a copy that is under way.


def shut_rules(paths: Paths, grant_id: str) -> None:
    """The record of calls stays readable until `clear_away`."""
    with suppress(FileNotFoundError, NotADirectoryError):
        _open_folder(paths, grant_id).rename(_shut_folder(paths, grant_id))


def clear_away(paths: Paths, grant_id: str) -> None:
    shutil.rmtree(_shut_folder(paths, grant_id), ignore_errors=True)


def open_ids(paths: Paths) -> list[str]:
    try:
        return [name for name in os.listdir(paths.data_dir / "grants") if not name.startswith(".")]
    except OSError:
        return []


def read_calls(paths: Paths, grant_id: str) -> list[Call]:
    """Those that have an outcome in the order that they got it, then those that have only begun."""
    data = b""
    for folder in (_open_folder(paths, grant_id), _shut_folder(paths, grant_id)):
        with suppress(OSError):
            data = data or (folder / "calls").read_bytes()
    finished: list[Call] = []
    begun: dict[str, Call] = {}
    for line in data.decode(errors="replace").split("\n")[:-1]:
        when, *fields = line.split("\t")
        with suppress(TypeError, ValueError):  # A full disk can cut a line short.
            call = Call(shell_time(when), *fields)
            if call.outcome == "begun":
                begun[call.pid] = call
            else:
                begun.pop(call.pid, None)
                finished.append(call)
    return [*finished, *begun.values()]
