"""What gatewatch keeps in the user's settings: the shim as the shell prefix, its check, and the nudge hooks."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gatewatch.agents.claude.settings_edit import Settings
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, Installation, is_a_shim
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.own_hooks import is_nudge, is_shim_check, shim_check_entry
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths

HookTable = dict[str, list[Any]]

# Refusing a prompt or a stop is of use only to someone who has a gate there.
_CHECKED_IF_GATED = ("UserPromptSubmit", "Stop", "SubagentStop")


def settings_file(config_dir: Path) -> Path:
    return config_dir / "settings.json"


def hooks_in(table: object) -> list[HookDef]:
    return list(read_hooks(table, "", "user", ""))


def events_to_check(hooks: Iterable[HookDef]) -> list[str]:
    gated = {hook.event for hook in hooks if hook.form == "shell" and not hook.background}
    return ["PreToolUse", *(event for event in _CHECKED_IF_GATED if event in gated)]


def has_check(settings: Settings, event: str) -> bool:
    return any(
        is_shim_check(hook.command) and hook.event == event and hook.matcher in ("", "*") and not hook.background
        for hook in hooks_in(settings.get("hooks"))
    )


def add_shim(settings: Settings, shim: Path, inherited: str, checked: Iterable[str]) -> None:
    """`inherited` is a prefix from the environment, which the shim displaces."""
    previous = settings.get("env", PREFIX)
    if inherited:
        settings.put(("env",), INHERITED, inherited)
    settings.put(("env",), PREFIX, str(shim))
    if previous is not None and not is_a_shim(str(previous)):
        settings.put(("env",), CHAINED, previous)
    for event in checked:
        if not has_check(settings, event):
            settings.insert(("hooks", event), None, {"hooks": [shim_check_entry()]})


def set_nudges(paths: Paths, settings: Settings, known: Installation, hooks: HookTable) -> None:
    _drop_hooks(settings, lambda command: command in known.commands or is_nudge(paths.data_dir, command))
    for event, groups in hooks.items():
        for group in groups:
            settings.insert(("hooks", event), None, group)
    _drop_emptied(settings, known.made)


def remove_shim(paths: Paths, settings: Settings, known: Installation) -> None:
    if is_a_shim(str(settings.get("env", PREFIX))):
        if (previous := settings.get("env", CHAINED)) is None:
            settings.delete(("env",), PREFIX)
        else:
            settings.put(("env",), PREFIX, previous)
    for key in (CHAINED, INHERITED):
        settings.delete(("env",), key)
    _drop_hooks(settings, is_shim_check)
    set_nudges(paths, settings, known, {})


def _drop_hooks(settings: Settings, is_own: Callable[[str], bool]) -> None:
    for hook in reversed(hooks_in(settings.get("hooks"))):
        if is_own(hook.command):
            (group, index), event = hook.position, ("hooks", hook.event)
            if len(settings.get(*event, group, "hooks")) == 1:
                settings.delete(event, group)
            else:
                settings.delete((*event, group, "hooks"), index)


def _drop_emptied(settings: Settings, made: list[list[str]]) -> None:
    for place in sorted(filter(None, made), key=len, reverse=True):
        if settings.get(*place) in ({}, []):
            settings.delete(place[:-1], place[-1])
