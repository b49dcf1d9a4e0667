"""Marks a gate's loop as expected, and renames a gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace as with_fields
from typing import Any, Literal

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.config.detection import GateConfig, said_expected, said_label
from gatewatch.config.edit import ConfigFile, Edit
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Expect, Rename
from gatewatch.detect.recipes import user_rules
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.hook_events import holds
from gatewatch.hosts.setting_up.gate_match import Member, as_defined, selectors, split
from gatewatch.hosts.setting_up.writing import plain_text, previewed, session_names
from gatewatch.masking import mask, safe

Key = Literal["expected", "label"]
_LONGEST_LABEL = 60


def plan_expect(context: Context, request: Expect) -> Plan:
    gate = gate_by_key(session_by_id(context.snapshot, request.session), request.gate)
    word = "expected" if request.expected else "not expected"
    effect = "raises no finding or alert" if request.expected else "raises findings again"
    plan = _plan(context, request, "expected", request.expected, f"{gate.title} is {word}, and {effect}.")
    warnings = ["It still blocks, but raises no finding or alert, and no policy acts on it"] * request.expected
    if request.expected and holds(gate.event) != "stop":
        warnings.append(f"It is a {gate.event} gate: a lockout by it, or an evasion of it, will go unreported")
    return with_fields(plan, action="expect", title=f"Mark {gate.title} as {word}", warnings=warnings + plan.warnings)


def plan_rename(context: Context, request: Rename) -> Plan:
    gate = gate_by_key(session_by_id(context.snapshot, request.session), request.gate)
    label = plain_text("name", request.label)
    if len(label) > _LONGEST_LABEL or mask(label) != label:
        raise UsageError(f"a gate's name has at most {_LONGEST_LABEL} characters, and nothing that looks like a secret")
    done = f"{gate.title} is now called {label}." if label else f"{gate.title} has its own name again."
    title = f"Rename {gate.title} to {label}" if label else f"Give {gate.title} its own name back"
    return with_fields(_plan(context, request, "label", label or None, done), action="rename", title=title)


def _plan(context: Context, request: Expect | Rename, key: Key, value: Any, done: str) -> Plan:
    session = session_by_id(context.snapshot, request.session)
    gate = as_defined(gate_by_key(session, request.gate))
    refuse(gate.why_no_block)
    same, others = split(context.snapshot, session, gate)
    reached: list[Member] = []

    def edit_of(file: ConfigFile) -> Edit:
        rules = file.config.gate[: len(file.tables.get("gate", ()))]
        if _said(Config(gate=rules), (session, gate), key) == value:
            has = f"has `{key}` so" if value is not None else f"gives it no `{key}`"
            raise GatewatchError(f"the config {has} already; nothing is to be changed for {gate.title}")
        # Where worktrees spell its command each with their own folder, no one block reaches them all.
        for wanted in (same, [(session, gate)]):
            for edit, changed in _edits(rules, (session, gate), others, key, value):
                if all(_said(Config(gate=changed), member, key) == value for member in wanted):
                    reached[:] = [member for member in same if _said(Config(gate=changed), member, key) == value]
                    return edit
        raise GatewatchError(
            f"no [[gate]] block can do that to {gate.title} and to no other gate: another differs from it only in a "
            f"secret, or shares its block; edit {file.path}"
        )

    what = f"defined in {gate.definition.source}" if gate.definition else f"known as {safe(gate.hook or gate.recipe)}"
    plan = previewed(context, edit_of, done)
    reach = [f"only this {gate.event} gate, {what}", session_names(each for each, _ in reached)]
    unsure = "Where it is defined is not known, so the block reaches any hook whose command holds that text"
    warnings = [] if gate.definition else [unsure]
    warnings += [f"It is about the whole hook, and not only its rule {gate.rule}"] if gate.rule else []
    return with_fields(plan, reach=reach, warnings=warnings, sessions=[session.id], target=gate.title)


def _edits(
    rules: tuple[GateConfig, ...], own: Member, others: Sequence[Member], key: Key, value: Any
) -> Iterator[tuple[Edit, tuple[GateConfig, ...]]]:
    """Those that reach no other gate, each with the blocks that it leaves. The gate's own block comes first."""

    def alone(rule: GateConfig) -> bool:
        config = Config(gate=(rule,))
        return bool(_rules(config, own)) and not any(_rules(config, other) for other in others)

    stored = "" if value is None else value
    mine = sorted(filter(alone, _rules(Config(gate=rules), own)), key=lambda rule: getattr(rule, key) in (None, ""))
    # With `event`, a block overrules one that this gate shares with others.
    for narrower in ({}, {"event": own[1].event}):
        for rule in mine:
            place = rules.index(rule)
            edit = Edit("gate", {**narrower, key: value}, place, {"match": mask(rule.match)})
            yield edit, (*rules[:place], replace(rule, **narrower, **{key: stored}), *rules[place + 1 :])
    for keys in selectors(own[1]) if value is not None else ():
        if alone(rule := GateConfig(**keys, **{key: value})):
            yield Edit("gate", {**keys, key: value}, len(rules)), (*rules, rule)


def _rules(config: Config, member: Member) -> list[GateConfig]:
    return user_rules(config, member[1], member[0].project)


def _said(config: Config, member: Member, key: Key) -> object:
    rules = _rules(config, member)
    return said_expected(rules) if key == "expected" else said_label(rules) or None
