"""Finds the configured hook behind a name, or behind a refusal that gives none."""

import re
from collections.abc import Iterable, Sequence

from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.setup import HookDef


def definitions_named(hooks: Iterable[HookDef], event: str, name: str, plugin_root: str = "") -> list[HookDef]:
    """More than one means that the name does not settle which."""
    found = [
        hook
        for hook in hooks
        if hook.event == event
        and any(name == known or name == mask(known) for known in (hook.command, *hook.aliases))
        and (not plugin_root or hook.plugin_root in (plugin_root, ""))
    ]
    return _distinct([hook for hook in found if plugin_root and hook.plugin_root] or found)


def definitions_logged(hooks: Sequence[HookDef], event: str, name: str, plugin_root: str) -> list[HookDef]:
    """A user's log may know a hook only by its script's name."""
    exact = definitions_named(hooks, event, name, plugin_root)
    return exact or _distinct([hook for hook in hooks if hook.event == event and hook_label(hook.command) == name])


def only_possible(hooks: Iterable[HookDef], event: str, tools: list[str]) -> HookDef | None:
    """The one hook that can have refused these tools, if there is just one."""
    possible = _distinct(
        [
            hook
            for hook in hooks
            if hook.event == event
            and not (hook.background or hook.skipped)
            and all(matches(hook.matcher, tool) for tool in tools)
        ]
    )
    return possible[0] if len(possible) == 1 else None


def matches(matcher: str, tool: str) -> bool:
    """Plain names, joined by `|` or `,`, must equal the tool's; anything else is a regular expression."""
    if matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w\-|, ]+", matcher):
        return tool in re.split(r"\s*[|,]\s*", matcher.strip())
    try:
        return re.search(matcher, tool) is not None
    except re.error:
        return True  # The client's dialect may accept it.


def _distinct(hooks: list[HookDef]) -> list[HookDef]:
    """The client runs a command once, however many files list it. The strongest file stands for it."""
    return list({(hook.command, hook.plugin_root): hook for hook in hooks}.values())
