"""The hooks at whose calls the shim can end a turn or give a note, and why there may be none."""

from collections.abc import Collection

from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.control import offers
from gatewatch.detect.attribution import suspects
from gatewatch.events import STOP_EVENTS
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths


def in_background(session: Session, hook: HookDef) -> bool:
    """A headless client waits for a hook that would otherwise wake the agent."""
    return hook.background or (hook.rewakes and not (session.process and session.process.headless))


def carriers(paths: Paths, session: Session, events: Collection[str]) -> list[HookDef]:
    """The hooks whose answer the shim can give, and that the client waits for."""
    return [
        hook
        for hook in session.setup.hooks
        if hook.event in events and hook.form == "shell" and not (in_background(session, hook) or hook.skipped)
        if not session.setup.is_managed(hook) and not is_own_hook(paths.data_dir, hook.command)
    ]


def turn_must_go_on(session: Session) -> str:
    """Why its turn is not to be ended, whichever hooks it has."""
    if session.state == "idle":
        return f"{session.title} is idle: its turn has ended already"
    for gate in session.holding_gates:
        if gate.definition and in_background(session, gate.definition):
            return f"{gate.label} runs in the background, and wakes the agent after its turn has ended"
    # Ending the turn overrides a Stop hook, so each hook that the gate may be must be the user's.
    for gate in (gate for gate in session.holding_gates if gate.event in STOP_EVENTS):
        hooks = suspects(session.setup.hooks, gate)
        if gate.event in session.setup.joint_events:  # Another hook's refusal may be hidden in this one.
            hooks = [hook for hook in session.setup.hooks if hook.event == gate.event and not hook.skipped]
        policy = (offers.managed(session, hook) for hook in hooks)
        if reason := offers.untraced(session, gate) or max(policy, default=""):
            return reason
    return ""


def no_carrier(session: Session) -> str:
    return f"no hook of {session.title} that the shim reaches can carry the note; type it in the client"
