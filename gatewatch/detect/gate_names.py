"""Labels a session's gates. A label never decides which hook a gate is, nor what a grant opens."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from gatewatch.detect.hook_names import checksum, defined_name, name_of
from gatewatch.detect.labels import hook_label
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import mask, safe
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.text import one_line

BY_WORDS = " (by its words)"


class Owners(Struct):
    project: str = ""
    """What the project's own scripts are called after."""
    earlier: dict[str, str] = {}
    """The names that gates had while their settings could be read, by event and hook."""
    origins: dict[str, HookDef] = {}
    """Their definitions then, masked."""


def label_of(hook: HookDef, hooks: Sequence[HookDef], owner: str = "") -> str:
    """`hooks` are those beside it, which say whether its plugin's name is enough."""
    name = defined_name(hook, owner)
    plugin = safe(hook.plugin.partition("@")[0], 40)
    if plugin in ("", "plugin"):  # One with no manifest is called after its folder.
        skill = safe(hook.only_while.partition(" ")[2], 40)
        return f"{skill}/{name.text.rpartition('/')[2]}" if skill and name.generic else name.text
    if name.generic or plugin in name.text.partition("/")[0]:
        return plugin
    siblings = (other for other in hooks if other.plugin == hook.plugin and other.event in HOOK_EVENTS)
    several = any(defined_name(other, owner).text != name.text for other in siblings)
    return f"{plugin}/{name.text}" if several else plugin


def session_label(session: Session, hook: HookDef) -> str:
    """What the session calls one of its hooks, which need not be a gate."""
    gates = (gate for gate in session.gates if gate.definition == hook)
    return next((gate.hook_label for gate in gates), "") or label_of(hook, session.setup.hooks)


def name_gates(gates: Iterable[Gate], hooks: Sequence[HookDef], owners: Owners) -> None:
    """A label from the config stays, and a recipe's is given afterwards."""
    for gate in (gate for gate in gates if gate.hook):
        hook = gate.definition
        if hook:
            gate.own_name = label_of(hook, hooks, owners.project)
        else:
            earlier = owners.earlier.get(f"{gate.event} {gate.hook}")
            gate.own_name = earlier or name_of(gate.hook or "", owners.project).text
        gate.script = hook_label(mask(hook.command) if hook else gate.hook or "")
        gate.label = gate.label or gate.own_name


def add_rules(gate: Gate, rules: list[str], varied: bool) -> None:
    """`varied`: the streak's refusals were not all in the latest one's words."""
    if rules and not gate.crash_streak:
        gate.rule = _joined(rules, varied)
        gate.label = with_rules(gate.label, [gate.rule])


def with_rules(label: str, rules: list[str]) -> str:
    """`hookify/no-force-push`."""
    name, by_words, rest = label.partition(BY_WORDS)
    return f"{name}/{_joined(rules)}{by_words}{rest}" if rules else label


def _joined(rules: list[str], others: bool = False) -> str:
    return one_line("+".join([*rules[:2], *(["others"] if others or rules[2:] else [])]), 60)


class _Hook(NamedTuple):
    definition: HookDef | None
    text: str
    gates: list[Gate]


def tell_apart(gates: Iterable[Gate], hooks: Sequence[HookDef], owner: str) -> None:
    """No two hooks on one event share a label. A subagent's gate is the same hook, and keeps the same label."""
    groups: dict[tuple[str, str], dict[object, _Hook]] = {}
    for gate in gates:
        identity = gate.definition.identity if gate.definition else gate.hook or gate.message
        group = groups.setdefault((gate.event, (gate.hook_label if gate.hook else gate.label).casefold()), {})
        group.setdefault(identity, _Hook(gate.definition, gate.hook or gate.message, [])).gates.append(gate)
    # A finished session has no gate for a hook that never refused, and its labels are to stay as they were.
    met = {(event, identity) for (event, _), group in groups.items() for identity in group}
    for hook in hooks if groups else ():
        if hook.event in HOOK_EVENTS and not hook.only_while and (hook.event, hook.identity) not in met:
            namesakes = groups.get((hook.event, label_of(hook, hooks, owner).casefold()), {})
            if any(gate.label == gate.own_name for each in namesakes.values() for gate in each.gates):
                namesakes.setdefault(hook.identity, _Hook(hook, hook.command, []))
    for group in groups.values():
        if len(group) > 1:
            _distinguish(list(group.values()))


def _script(hook: _Hook) -> str:
    name = defined_name(hook.definition) if hook.definition else name_of(hook.text)
    return name.text.rpartition("/")[2]


def _detail(hook: _Hook) -> str:
    return (defined_name(hook.definition) if hook.definition else name_of(hook.text)).detail


def _folder(hook: _Hook) -> str:
    found = re.search(rf"([\w-]+)/{re.escape(_script(hook))}", mask(hook.text))
    return found[1] if found else ""


_DIFFERENCES: tuple[tuple[str, Callable[[_Hook], str]], ...] = (
    ("/{}", _script),
    (" {}", _detail),
    (" ({})", lambda hook: hook.definition.scope if hook.definition else ""),
    (" ({})", _folder),
    (" ({})", lambda hook: safe(hook.definition.matcher, 20) if hook.definition else ""),
)


def _distinguish(hooks: list[_Hook]) -> None:
    """Each gets the first thing in which it differs from all the others."""
    named = all(hook.definition or hook.gates[0].hook for hook in hooks)
    ways = [(form, [part(hook) for hook in hooks]) for form, part in _DIFFERENCES if named]
    counted = [(form, parts, Counter(parts)) for form, parts in ways]
    for at, hook in enumerate(hooks):
        unique = ((form, parts[at]) for form, parts, uses in counted if uses[parts[at]] == 1)
        form, part = next(unique, ("#{}", checksum(repr(hook.definition.identity) if hook.definition else hook.text)))
        for gate in hook.gates:
            if part and part != gate.hook_label.rpartition("/")[2]:
                gate.label = with_rules(gate.hook_label + form.format(part), [gate.rule] if gate.rule else [])
