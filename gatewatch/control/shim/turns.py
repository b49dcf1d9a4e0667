"""Ends a turn, or speaks to the agent, at a hook call. Neither opens a gate."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.lookup import gate_by_key
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim.means import Shim
from gatewatch.control.shim.rules import ANY, ShimRule
from gatewatch.detect.attribution import suspects
from gatewatch.errors import UsageError
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.text import OWN_MARK, clean, one_line, plural
from gatewatch.times import short_duration

_LONGEST_NOTE = 4000


class Carriage(NamedTuple):
    """How the shim gets a word in."""

    means: type[Shim]
    hooks: list[HookDef]
    turn: str
    """As the shim knows the session's current one. Empty if it cannot."""
    tells_subagents: bool = True
    """Whether a hook's input says which subagent calls."""


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def plan_end_turn(context: Context, session: Session, reason: str, by: Carriage, only: Sequence[str] = ()) -> Plan:
    """`only` are the subagents whose turns are ended, where the session's own cannot be."""
    holding, hooks, turn = session.holding_gates, by.hooks, by.turn or ANY
    # A storm is ended at its stop, which refuses no tool call that the gates would allow.
    at_stop = all(gate.event == "Stop" for gate in holding) and any(hook.event == "Stop" for hook in hooks)
    words = f"{OWN_MARK} The operator ended this turn{': ' + one_line(reason, 500) if reason else '.'}"
    rules = [
        ShimRule("end-turn", hook, agent, turn=turn, uses="once", value=_in_json(words), extra=words)
        for hook in hooks
        if hook.event == "Stop" or not (holding and at_stop)
        for agent in only or [ANY]
    ]
    label = "its subagent's turn" if only else "this turn"
    whose = f"{plural(len(only), 'subagent')} of {session.title}" if only else session.title

    def entry() -> Entry:
        watched = [watch(session, gate) for gate in holding]
        return new_entry(
            "end-turn", session.id, label, DEFAULT_SECONDS, reason, once=True, watched=watched,
            turn=session.turn.number, only_subagents=list(only),
        )  # fmt: skip

    title = f"End the turn of {whose}"
    change = f"{title} at its next {'stop' if only or (holding and at_stop) else 'stop or gated tool call'}"
    warnings = ["Every gate stays shut and no denied tool runs. The turn is marked as ended unchecked."]
    if only:
        warnings.append("The session itself goes on, since it has no Stop or PreToolUse hook that the shim reaches.")
    step = Step(change, entry, [session.label], [session], by.means(context.paths, rules), warnings)
    message = f"The turn of {whose} ends at its next hook call."
    return plan_steps(context, "end-turn", title, [step], target=label, reason=reason, message=message)


def plan_note(context: Context, session: Session, text: str, gate_key: str | None, by: Carriage) -> Plan:
    text = clean(text).strip()
    if not text or len(text) > _LONGEST_NOTE:
        raise UsageError(f"a note needs some text, of at most {_LONGEST_NOTE:,} characters")
    holding, idle = session.holding_gates, session.state == "idle"
    if gate_key is None:
        hooks, label, when = by.hooks, "next hook call", "at its next hook call"
        # The parent hears nothing while it waits for a stuck subagent.
        agents = {gate.subagent or "" for gate in holding if session.stuck and not idle} or {""}
    else:
        gate = gate_by_key(session, gate_key)
        hooks, holding, agents = suspects(session.setup.hooks, gate), [gate], {gate.subagent or ""}
        label, when = gate.title, f"with the next refusal of {gate.title}"
    words, turn = f"{OWN_MARK} Note from the operator: {text}", ANY if idle else by.turn or ANY
    uses = "once" if gate_key is None else "refusal"
    rules = [
        ShimRule("note", hook, agent, turn=turn, uses=uses, value=_in_json(words), extra=words)
        for hook in hooks
        for agent in (sorted(agents) if by.tells_subagents else [""])
    ]

    def entry() -> Entry:
        watched, number = [watch(session, gate) for gate in holding], None if idle else session.turn.number
        return new_entry("note", session.id, label, DEFAULT_SECONDS, text, once=True, watched=watched, turn=number)

    longest = short_duration(DEFAULT_SECONDS)
    lapse = "It lapses when this turn ends." if by.turn else f"It lapses once its turn is seen to end, or in {longest}."
    lapse = f"It waits {longest} for the next turn." if idle else lapse
    change = f"Tell the agent once, {when}: {one_line(text, 300)}"
    step = Step(
        change, entry, [session.label], [session], by.means(context.paths, rules), [f"It changes no verdict. {lapse}"]
    )
    message = f"{session.title} gets the note {when}."
    return plan_steps(context, "note", f"Note to {session.title}", [step], target=label, reason=text, message=message)
