"""Finds what the client rejects in a `hooks` table.

The older client drops a file for any bad entry. The newer one leaves the entry out, unless it may be a guard.
"""

from collections.abc import Iterator
from typing import Any

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.value_shapes import (
    BOTH,
    FLAG,
    LIST,
    NEW,
    OBJECT,
    OLD,
    POSITIVE,
    TEXT,
    Fault,
    Shape,
    one_of,
    wrong,
)
from gatewatch.collectors.records import table_of
from gatewatch.text import one_line

_OLD_EVENTS = """
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch Notification UserPromptSubmit UserPromptExpansion
    SessionStart SessionEnd Stop StopFailure SubagentStart SubagentStop PreCompact PostCompact PermissionRequest
    PermissionDenied Setup TeammateIdle TaskCreated TaskCompleted Elicitation ElicitationResult ConfigChange
    WorktreeCreate WorktreeRemove InstructionsLoaded CwdChanged FileChanged DirectoryAdded MessageDisplay
""".split()  # noqa: SIM905
_EVENTS = (*_OLD_EVENTS, "Interrupt", "PreModelSwitch", "PostModelSwitch", "PreSkillShellCommand")
_GUARDS = ("PreToolUse", "PermissionRequest", "PreSkillShellCommand")
_FREE_FORM = ("enabledPlugins", "env", "extraKnownMarketplaces", "lspServers", "managedMcpServers", "mcpServers",
              "modelSettings", "pluginConfigs", "skillOverrides")  # fmt: skip
_GROUP = 'a group such as {"matcher": "Bash", "hooks": [...]}'
_URL = Shape("a URL", lambda value: type(value) is str and ":" in value)
_NEEDED = {
    "command": {"command": TEXT},
    "prompt": {"prompt": TEXT},
    "agent": {"prompt": TEXT},
    "http": {"url": _URL},
    "mcp_tool": {"server": TEXT, "tool": TEXT},
}
_OF_ANY = {"timeout": POSITIVE, "if": TEXT, "statusMessage": TEXT, "once": FLAG}
_OF_A_COMMAND = {
    "args": Shape("a list of strings", lambda value: LIST.fits(value) and all(map(TEXT.fits, value))),
    "shell": one_of("bash", "powershell"),
    "async": FLAG,
    "asyncRewake": FLAG,
    "onFailure": one_of("continue", "block")._replace(versions=(NEW,)),
}


def hook_faults(content: Record, of_plugin: bool = False) -> Iterator[Fault]:
    """`content` is a whole settings file, or a plugin's file of hooks."""
    for key, value in content.items():
        if key in _EVENTS and value:
            yield Fault(f"`{key}` belongs under `hooks`", (NEW,) * (key in _GUARDS), loses_a_hook=True)
        elif key not in ("hooks", *_FREE_FORM) and _hides_a_guard(value):
            yield Fault(f"`{one_line(key, 60)}` holds hooks outside `hooks`", (NEW,))
    table = content.get("hooks", {})
    if not OBJECT.fits(table):
        yield Fault(
            wrong("hooks", table, "an object of events"), (NEW,) * bool(table and LIST.fits(table)), bool(table)
        )
    for event, groups in table_of(table).items():
        yield from _of_event(event, groups, of_plugin)


def _of_event(event: str, groups: Any, of_plugin: bool) -> Iterator[Fault]:
    # The older client forgives less in a plugin than in settings.
    strict = (OLD,) * of_plugin
    if event not in _EVENTS:
        from difflib import get_close_matches

        meant = get_close_matches(event[:1].upper() + event[1:], _EVENTS, 1, 0.85)
        if (dropped_by := strict + (NEW,) * _hides_a_guard(groups)) or meant:
            text = f"`hooks.{one_line(event, 60)}` is no event" + "".join(f" (is {name} meant?)" for name in meant)
            yield Fault(text, dropped_by, loses_a_hook=bool(meant))
    elif not LIST.fits(groups):
        if (dropped_by := strict + (NEW,) * (event in _GUARDS and groups is not None)) or groups:
            yield Fault(wrong(f"hooks.{event}", groups, "a list of groups"), dropped_by, bool(groups))
    else:
        affected = (OLD,) * (event in _OLD_EVENTS) + (NEW,) * (event in _GUARDS)
        for index, group in enumerate(groups):
            for text, versions in _of_group(f"hooks.{event}[{index}]", group):
                yield Fault(text, tuple(each for each in affected if each in versions), loses_a_hook=True)


def _of_group(path: str, group: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    if not LIST.fits(table_of(group).get("hooks")):
        yield wrong(path, group, _GROUP), BOTH
        return
    if not TEXT.fits(group.get("matcher", "")):
        yield wrong(f"{path}.matcher", group["matcher"], TEXT.name), BOTH
    for index, entry in enumerate(group["hooks"]):
        place, kind = f"{path}.hooks[{index}]", table_of(entry).get("type")
        if not (TEXT.fits(kind) and kind in _NEEDED):
            yield wrong(place, entry, f"an object whose `type` is {one_of(*_NEEDED).name}"), BOTH
            continue
        for name, shape in (_NEEDED[kind] | _OF_ANY | (_OF_A_COMMAND if kind == "command" else {})).items():
            if name in entry and not shape.fits(entry[name]):
                yield wrong(f"{place}.{name}", entry[name], shape.name), shape.versions
            elif name not in entry and name in _NEEDED[kind]:
                yield f"`{place}` has no `{name}`", BOTH


def _hides_a_guard(value: Any) -> bool:
    """A guard's event, or a lone group, in a place where the client looks for neither."""
    table = table_of(value)
    lone_group = LIST.fits(table.get("hooks")) and table["hooks"]
    return bool(
        lone_group or any(each.get(event) for each in (table, table_of(table.get("hooks"))) for event in _GUARDS)
    )
