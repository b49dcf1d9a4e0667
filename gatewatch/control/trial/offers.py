"""Which hooks a gate may be, and why they cannot be tested or edited."""

import os
from collections.abc import Sequence
from contextlib import suppress

from gatewatch.control import elsewhere
from gatewatch.control.offers import untraced
from gatewatch.detect.attribution import distinct, may_run, suspects
from gatewatch.hook_events import is_per_tool
from gatewatch.masking import MASK
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Action, Offers
from gatewatch.model.session import Session
from gatewatch.model.setup import GOAL, SHIM_CHECK, HookDef
from gatewatch.model.trial import gates_to_test

_ACTIONS: tuple[Action, ...] = ("test-gate", "edit-hook")


def candidates(session: Session, gate: Gate) -> list[HookDef]:
    """Where no hook has the gate's name any more, those in the files that have been edited since it refused."""
    if gate.definition:
        return [gate.definition]
    if gate.hook in (GOAL, SHIM_CHECK):
        return []
    hooks, since = session.setup.hooks, gate.last_block or session.last_activity
    edited = (hook for hook in hooks if hook.event == gate.event and _edited_since(hook.source, since))
    found = suspects(hooks, gate) or list(edited) or _as_last_seen(session, gate)
    tools = gate.tools if is_per_tool(gate.event) else []
    running = (hook for hook in found if not (hook.background or hook.skipped))
    return distinct(hook for hook in running if not tools or any(may_run(hook, tool) for tool in tools))


def _as_last_seen(session: Session, gate: Gate) -> list[HookDef]:
    """A hook that came by a flag is known only while its client runs, but its file may be there as it was."""
    hook = gate.origin
    if hook is None or session.alive or MASK in hook.command or not os.path.isfile(hook.source):
        return []
    return [] if _edited_since(hook.source, session.started) else [hook]


def _edited_since(file: str, time: float) -> bool:
    with suppress(OSError, ValueError):
        return os.stat(file).st_ctime > time
    return False


def gate_offers(session: Session, gate: Gate, forms: Sequence[str], events: Sequence[str]) -> Offers:
    """`forms` and `events` are those that the client's driver can replay."""
    if gate.hook == GOAL:
        return dict.fromkeys(_ACTIONS, "that gate is the session's own /goal, which a model judges")
    if not (hooks := candidates(session, gate)):
        lost = f"no hook that gatewatch can see in the settings of {session.title} can be {gate.title}"
        return dict.fromkeys(_ACTIONS, elsewhere.unreadable(session) or untraced(session, gate) or lost)
    return {
        "test-gate": elsewhere.no_run(session) or _why_not_test(gate, hooks, forms, events),
        "edit-hook": _why_not_edit(session, gate, hooks) or elsewhere.no_edit(session, hooks[0]),
    }


def _why_not_test(gate: Gate, hooks: list[HookDef], forms: Sequence[str], events: Sequence[str]) -> str:
    if not (gate.blocks or gate.crashes):
        return f"{gate.title} has refused nothing in this session, so there is no call to test it on"
    if gate.event not in events:
        return f"the transcript does not hold what a {gate.event} hook is given, so {gate.label} cannot be run again"
    # A wake comes some time after its call, and a teammate's task is completed by its stop.
    untied = is_per_tool(gate.event) or gate.event == "TaskCompleted"
    if untied and gate.blocks and not gate.tools:
        return f"the transcript does not say which call {gate.label} was asked about"
    if hooks[0].skipped:
        return f"the client does not run the hook in {hooks[0].source}: {hooks[0].skipped}"
    if all(hook.form not in forms for hook in hooks):
        asks = "a model" if hooks[0].form in ("prompt", "agent") else "a server of its own"
        return (
            f"{gate.label} is a hook of the type `{hooks[0].form}`: the client asks {asks}, which gatewatch cannot do"
        )
    return ""


def _why_not_edit(session: Session, gate: Gate, hooks: list[HookDef]) -> str:
    one_edited_file = len({hook.source for hook in hooks}) == 1 and not suspects(session.setup.hooks, gate)
    if len(hooks) > 1 and not one_edited_file:
        return f"it is not known which of {len(hooks)} hooks gave that refusal; `test-gate` can find out"
    if any(map(session.setup.is_managed, hooks)):
        return f"{gate.label} is a managed-policy hook; ask the policy's owner to mend it"
    return ""


def session_offers(session: Session) -> Offers:
    gates, none = gates_to_test(session), f"no gate has refused anything in {session.title}"
    return {action: min((gate.offers[action] for gate in gates), default=none) for action in _ACTIONS}
