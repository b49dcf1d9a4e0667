"""Finds the configured hook behind a name, or behind a refusal that gives none."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.setup import SHIM_CHECK, HookDef

# A permission rule for one of these may cover the others.
_RELATED_TOOLS = (
    ("Bash", "PowerShell", "Monitor"),
    ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep", "LSP"),
    ("Agent", "Task"),
    ("WebFetch", "WebSearch"),
    ("Skill",),
)
_FORMER_NAMES = {"Agent": "Task"}


def is_called(hook: HookDef, name: str) -> bool:
    return any(name == known or name == mask(known) for known in (hook.command, *hook.aliases))


class HookIndex:
    """Finds among many hooks the few that a name may fit, so that each gate need not look at them all."""

    def __init__(self, hooks: Sequence[HookDef]) -> None:
        self._hooks = hooks

    def named(self, event: str, name: str, plugin_root: str = "") -> list[HookDef]:
        return definitions_named(self._by_name.get((event, name), ()), event, name, plugin_root)

    def logged(self, event: str, name: str, plugin_root: str) -> list[HookDef]:
        named = self.named(event, name, plugin_root)
        return named or definitions_logged(self._by_label.get((event, name), ()), event, name, plugin_root)

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[HookDef]]:
        return self._by(lambda hook: {name for known in (hook.command, *hook.aliases) for name in (known, mask(known))})

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], list[HookDef]]:
        return self._by(lambda hook: {hook_label(hook.command)})

    def _by(self, names: Callable[[HookDef], set[str]]) -> dict[tuple[str, str], list[HookDef]]:
        index: dict[tuple[str, str], list[HookDef]] = {}
        for hook in self._hooks:
            for name in names(hook):
                index.setdefault((hook.event, name), []).append(hook)
        return index


def definitions_named(hooks: Iterable[HookDef], event: str, name: str, plugin_root: str = "") -> list[HookDef]:
    """More than one means that the name does not settle which."""
    found = [
        hook
        for hook in hooks
        if hook.event == event and is_called(hook, name) and (not plugin_root or hook.plugin_root in (plugin_root, ""))
    ]
    return distinct([hook for hook in found if plugin_root and hook.plugin_root] or found)


def definitions_logged(hooks: Sequence[HookDef], event: str, name: str, plugin_root: str) -> list[HookDef]:
    """A user's log may know a hook only by its script's name."""
    return definitions_named(hooks, event, name, plugin_root) or distinct(
        hook
        for hook in hooks
        if hook.event == event and hook_label(hook.command) == name and plugin_root in (hook.plugin_root, "")
    )


def the_one(named: Sequence[HookDef], name: str) -> HookDef | None:
    """Which of the hooks that a name fits it stands for, if that is certain."""
    named = [hook for hook in named if not hook.skipped] or named
    if len(named) > 1 and len({hook.resolved for hook in named}) == 1:
        # They run one and the same line, so whichever is sure to have run has refused too.
        managed = [hook for hook in named if hook.scope == "managed"]
        named = managed[-1:] or [hook for hook in named if not hook.only_while]
        named = [hook for hook in named if name in (hook.command, mask(hook.command))] or named
    return named[0] if len(named) == 1 else None


def only_possible(hooks: Sequence[HookDef], event: str, tools: list[str]) -> HookDef | None:
    """The one hook that can have refused these tools, if there is just one."""
    possible = distinct(
        hook
        for hook in hooks
        if hook.event == event
        and not (hook.background or hook.skipped or SHIM_CHECK in hook.aliases)
        and (not tools or any(may_run(hook, tool) for tool in tools))
    )
    if len(possible) != 1:
        return None
    twins = [hook for hook in hooks if (hook.event, hook.identity) == (event, possible[0].identity)]
    return possible[0] if all(any(may_run(hook, tool) for hook in twins) for tool in tools) else None


def may_run(hook: HookDef, tool: str) -> bool:
    """Of an `if`, only the tool is judged, and only where that is plain."""
    rule = re.fullmatch(r"(\w+)(?:\(.*\))?", hook.condition.strip(), re.S)
    if rule and any(rule[1] in related and tool not in related for related in _RELATED_TOOLS):
        return False
    return matches(hook.matcher, tool) or matches(hook.matcher, _FORMER_NAMES.get(tool, tool))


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


def distinct(hooks: Iterable[HookDef]) -> list[HookDef]:
    """The client runs a command once, however many files list it. The strongest file stands for it."""
    ranked = sorted(hooks, key=lambda hook: (hook.scope == "managed", not hook.skipped, not hook.only_while))
    return list({hook.identity: hook for hook in ranked}.values())


def suspects(hooks: Sequence[HookDef], gate: Gate) -> list[HookDef]:
    """The configured hooks that a gate may be."""
    if gate.attribution == "unknown":
        return [hook for hook in hooks if hook.event == gate.event and not hook.skipped]
    return [gate.definition] if gate.definition else definitions_named(hooks, gate.event, gate.hook or "")
