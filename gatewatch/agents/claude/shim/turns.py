"""Ends a turn, or speaks to the agent, at a hook call. Neither opens a gate."""

import json
from collections.abc import Collection

from gatewatch.agents.claude.shim.install import ShimNeed
from gatewatch.agents.claude.shim.rules import ANY, ShimRule
from gatewatch.collectors.claude.recent import prompt_id
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.control.grants.bypass import hook_of, is_managed, refuse_managed, refuse_untraced
from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.lookup import gate_by_key, live_session
from gatewatch.control.plan import Context, Plan
from gatewatch.detect.attribution import definitions_named
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.events import STOP_EVENTS
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.session import Gate, Session
from gatewatch.model.setup import HookDef
from gatewatch.text import OWN_MARK, clean, one_line
from gatewatch.times import short_duration

_ENDING_EVENTS = ("PreToolUse", *STOP_EVENTS)
_HEARD_EVENTS = (*_ENDING_EVENTS, "PostToolUse", "PostToolUseFailure", "UserPromptSubmit")
_LONGEST_NOTE = 4000


def _carriers(context: Context, session: Session, events: Collection[str]) -> list[HookDef]:
    """The hooks whose answer the shim can give, and that the client waits for."""
    return [
        hook
        for hook in session.setup.hooks
        if hook.event in events and hook.form == "shell" and not (hook.background or hook.skipped)
        if not is_managed(session, hook) and not is_own_hook(context.paths.data_dir, hook.command)
    ]


def _this_turn(session: Session) -> str:
    return prompt_id(session.files.get("", "")) or ANY


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _refuse_if_policy(session: Session, gate: Gate) -> None:
    """Ending the turn overrides a Stop hook, so each hook that the gate may be must be the user's."""
    refuse_untraced(session, gate)
    unnamed = gate.attribution == "unknown"
    suspects = [hook for hook in session.setup.hooks if unnamed and hook.event == gate.event and not hook.skipped]
    if gate.hook and gate.definition is None:
        suspects += definitions_named(session.setup.hooks, gate.event, gate.hook)
    for hook in (gate.definition, *suspects):
        refuse_managed(session, hook)


def plan_end_turn(context: Context, session_id: str, reason: str = "") -> Plan:
    session = live_session(context.snapshot, session_id)
    ShimNeed(context, [session], "end-turn")
    if session.state == "idle":
        raise GatewatchError(f"{session.title} is idle: its turn has ended already")
    holding = session.holding_gates
    for gate in (gate for gate in holding if gate.event in STOP_EVENTS):
        _refuse_if_policy(session, gate)
    hooks = _carriers(context, session, _ENDING_EVENTS)
    if not hooks:
        raise GatewatchError(f"{session.title} has no Stop or PreToolUse hook that the shim reaches; use `interrupt`")
    # A storm is ended at its stop, which refuses no tool call that the gates would allow.
    at_stop = all(gate.event == "Stop" for gate in holding) and any(hook.event == "Stop" for hook in hooks)
    words = f"{OWN_MARK} The operator ended this turn{': ' + one_line(reason, 500) if reason else '.'}"
    turn = _this_turn(session)
    rules = [
        ShimRule("end-turn", hook, ANY, turn=turn, uses="once", value=_in_json(words), extra=words)
        for hook in hooks
        if hook.event == "Stop" or not (holding and at_stop)
    ]

    def entry() -> Entry:
        watched = [watch(session, gate) for gate in holding]
        return new_entry(
            "end-turn", session.id, "this turn", DEFAULT_SECONDS, reason, once=True, watched=watched,
            turn=session.turn.number,
        )  # fmt: skip

    change = (
        f"End the turn of {session.title} at its next {'stop' if holding and at_stop else 'stop or gated tool call'}"
    )
    warning = "Every gate stays shut and no denied tool runs. The turn is marked as ended unchecked."
    step = Step(change, entry, [session.label], [session], rules, [warning])
    message = f"The turn of {session.title} ends at its next hook call."
    title = f"End the turn of {session.title}"
    return plan_steps(context, "end-turn", title, [step], target="this turn", reason=reason, message=message)


def explanation(scope: str, reason: str, alternative: str) -> str:
    """A note that gives a refusal the three things an agent needs in order to stop retrying."""
    parts = {"What is blocked": scope, "Why": reason, "What to do instead": alternative}
    return "\n".join(f"{name}: {text.strip()}" for name, text in parts.items() if text.strip())


def plan_note(context: Context, session_id: str, text: str, gate_key: str | None = None) -> Plan:
    """With `gate_key`, the note waits for that gate's next refusal and is added to it."""
    text = clean(text).strip()
    if not text or len(text) > _LONGEST_NOTE:
        raise UsageError(f"a note needs some text, of at most {_LONGEST_NOTE:,} characters")
    session = live_session(context.snapshot, session_id)
    ShimNeed(context, [session], "note")
    holding, idle = session.holding_gates, session.state == "idle"
    if gate_key is None:
        hooks, label, when = _carriers(context, session, _HEARD_EVENTS), "next hook call", "at its next hook call"
        # The parent hears nothing while it waits for a stuck subagent.
        agents = {gate.subagent or "" for gate in holding if session.stuck and not idle} or {""}
    else:
        gate = gate_by_key(session, gate_key)
        hook, holding, agents = hook_of(session, gate), [gate], {gate.subagent or ""}
        refuse_managed(session, hook)
        hooks = [hook] if hook.form == "shell" and hook.event in _HEARD_EVENTS[:-1] else []
        label, when = gate.title, f"with the next refusal of {gate.title}"
    if not hooks:
        raise GatewatchError(
            f"no hook of {session.title} that the shim reaches can carry the note; `attach` and type it"
        )
    words, turn = f"{OWN_MARK} Note from the operator: {text}", ANY if idle else _this_turn(session)
    uses = "once" if gate_key is None else "refusal"
    rules = [
        ShimRule("note", hook, agent, turn=turn, uses=uses, value=_in_json(words), extra=words)
        for hook in hooks
        for agent in sorted(agents)
    ]

    def entry() -> Entry:
        watched, number = [watch(session, gate) for gate in holding], None if idle else session.turn.number
        return new_entry("note", session.id, label, DEFAULT_SECONDS, text, once=True, watched=watched, turn=number)

    lapse = (
        f"It waits {short_duration(DEFAULT_SECONDS)} for the next turn." if idle else "It lapses when this turn ends."
    )
    change = f"Tell the agent once, {when}: {one_line(text, 300)}"
    step = Step(change, entry, [session.label], [session], rules, [f"It changes no verdict. {lapse}"])
    message = f"{session.title} gets the note {when}."
    return plan_steps(context, "note", f"Note to {session.title}", [step], target=label, reason=text, message=message)
