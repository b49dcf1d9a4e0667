"""Reads the `hooks` table of a settings or plugin file."""

import re
from collections.abc import Iterator
from typing import Any

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_field
from gatewatch.model.setup import HookDef, Scope

_FOLDER_VARIABLE = re.compile(
    r"\$(?:\{(CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT)\}|(CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT)\b)"
)


def _items(value: Any) -> Iterator[tuple[int, Record]]:
    if type(value) is list:
        yield from ((index, item) for index, item in enumerate(value) if type(item) is dict)


def read_hooks(
    table: Any, source: str, scope: Scope, project: str, plugin: str = "", plugin_root: str = ""
) -> Iterator[HookDef]:
    folders = {"CLAUDE_PROJECT_DIR": project, "CLAUDE_PLUGIN_ROOT": plugin_root}
    for event, groups in table.items() if type(table) is dict else ():
        for group_index, group in _items(groups):
            for index, entry in _items(group.get("hooks")):
                form, command = _form(entry)
                if not command:
                    continue
                resolved = _FOLDER_VARIABLE.sub(lambda found: folders[found[1] or found[2]] or found[0], command)
                # Some versions write a plugin's command with its folder filled in, and some without.
                filled = command.replace("${CLAUDE_PLUGIN_ROOT}", plugin_root) if plugin_root else command
                names = {filled, resolved, text_field(entry, "statusMessage"), text_field(entry, "command")}
                timeout = entry.get("timeout")
                yield HookDef(
                    event=event,
                    command=command,
                    resolved=resolved,
                    source=source,
                    scope=scope,
                    form=form,
                    matcher=text_field(group, "matcher"),
                    aliases=tuple(sorted(names - {"", command})),
                    plugin=plugin,
                    plugin_root=plugin_root,
                    timeout=float(timeout) if isinstance(timeout, int | float) else None,
                    background=entry.get("async") is True,
                    position=(group_index, index),
                )


def _form(entry: Record) -> tuple[str, str]:
    kind = text_field(entry, "type") or "command"
    if kind != "command":
        return kind, text_field(entry, "url") or text_field(entry, "prompt") or text_field(entry, "tool")
    if type(arguments := entry.get("args")) is list:
        return "exec", " ".join([text_field(entry, "command"), *map(str, arguments)])
    return "shell", text_field(entry, "command")
