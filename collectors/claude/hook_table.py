"""Reads the `hooks` table of a settings file, a plugin or front matter."""

from collections.abc import Iterator
from typing import Any

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import text_field
from gatewatch.hook_events import HOOK_EVENTS, is_per_tool
from gatewatch.model.setup import PLUGIN_ROOT, HookDef, Scope, fill_folders
from gatewatch.text import encodable

_TOOL_EVENTS = (*filter(is_per_tool, HOOK_EVENTS), "PermissionDenied", "PreSkillShellCommand")


def _items(value: Any) -> Iterator[tuple[int, Record]]:
    if type(value) is list:
        yield from ((index, item) for index, item in enumerate(value) if type(item) is dict)


def read_hooks(
    table: Any, source: str, scope: Scope, project: str, plugin: str = "", plugin_root: str = ""
) -> Iterator[HookDef]:
    for event, groups in table.items() if type(table) is dict else ():
        for group_index, group in _items(groups):
            for index, entry in _items(group.get("hooks")):
                form, command, argv = _form(entry)
                if not command:
                    continue
                resolved = fill_folders(command, project, plugin_root)
                # Some versions write a plugin's command with its folder filled in, and some without.
                filled = command.replace(PLUGIN_ROOT, plugin_root) if plugin_root else command
                names = {filled, resolved, _text(entry, "statusMessage"), _text(entry, "command")}
                rewakes = entry.get("asyncRewake") is True
                names |= {_text(entry, "rewakeSummary")} if rewakes else set()
                timeout, condition = entry.get("timeout"), _text(entry, "if")
                yield HookDef(
                    event=encodable(str(event)),
                    command=command,
                    resolved=encodable(resolved),
                    source=encodable(source),
                    scope=scope,
                    form=form,
                    matcher=_text(group, "matcher"),
                    aliases=tuple(sorted(map(encodable, names - {"", command}))),
                    plugin=encodable(plugin),
                    plugin_root=encodable(plugin_root),
                    timeout=float(timeout) if isinstance(timeout, int | float) and abs(timeout) < 1e12 else None,
                    background=entry.get("async") is True and not rewakes,
                    position=(group_index, index),
                    skipped="`if` never holds on this event" if condition and event not in _TOOL_EVENTS else "",
                    argv=argv,
                    condition=condition,
                    rewakes=rewakes,
                    fails_shut=entry.get("onFailure") == "block",
                )


def _text(record: Record, name: str) -> str:
    """YAML, unlike JSON, can spell half a surrogate pair."""
    return encodable(text_field(record, name))


def _form(entry: Record) -> tuple[str, str, tuple[str, ...]]:
    kind = _text(entry, "type") or "command"
    if kind != "command":
        return kind, _text(entry, "url") or _text(entry, "prompt") or _text(entry, "tool"), ()
    if type(arguments := entry.get("args")) is list:
        words = (encodable(str(word)) for word in arguments if not isinstance(word, list | dict))
        argv = (_text(entry, "command"), *words)
        return "exec", " ".join(argv), argv
    return "shell", _text(entry, "command"), ()
