"""Turns a supervisor's gate off for a time: by its own off switch, or else by a bypass."""

from collections.abc import Callable

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.grants.bypass import GateToOpen, bypass_step, distinct
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.lookup import session_by_id
from gatewatch.control.offers import managed, refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import check_duration
from gatewatch.errors import GatewatchError
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.times import short_duration

Hooks = list[tuple[Session, HookDef]]
Switch = Callable[[Paths, SupervisorConfig, Hooks, bool, float, str], Step]
"""Makes one grant for these hooks, or for all sessions, for some seconds and with a reason."""

# The same script may start the daemon on other events, and must go on doing so.
_GATING_EVENTS = [name for name, event in HOOK_EVENTS.items() if not event.no_bypass]


def _hooks(supervisor: SupervisorConfig, session: Session) -> list[HookDef]:
    return [
        hook
        for hook in session.setup.hooks
        if hook.event in _GATING_EVENTS and not hook.skipped and supervisor.owns(hook)
    ]


def plan_disable(
    context: Context,
    supervisor: SupervisorConfig,
    session_ids: list[str] | None,
    *,
    seconds: float = DEFAULT_SECONDS,
    reason: str = "",
) -> Plan:
    """With `session_ids` None it is for all sessions, and one that cannot be reached is only warned of."""
    check_duration(seconds)
    snapshot, everyone = context.snapshot, session_ids is None
    sessions = snapshot.sessions if session_ids is None else [session_by_id(snapshot, each) for each in session_ids]
    switched: dict[tuple[Switch, str], Hooks] = {}
    steps: list[Step] = []
    left_out: list[str] = []
    for session in sessions:
        hooks, driver = _hooks(supervisor, session), context.driver(session)
        if not hooks and not everyone:
            raise GatewatchError(f"no hook of {session.title} has {supervisor.match!r} in its command")
        for hook in hooks:
            try:
                refuse(managed(session, hook))
                if switch := driver.switch(hook):
                    refuse(driver.out_of_reach(session, "disable"))
                    switched.setdefault((switch, "" if everyone else session.id), []).append((session, hook))
                elif session.alive or not everyone:
                    unseen = Gate("", hook.event, mask(hook.command), supervisor.name, "named")
                    gate = next((gate for gate in session.gates if gate.definition == hook), unseen)
                    refuse(driver.why_not_open(session, gate, hook))
                    steps.append(
                        bypass_step(GateToOpen(context, session, gate, hook, seconds, False, reason, supervisor.name))
                    )
            except GatewatchError as error:
                if not everyone:
                    raise
                left_out += [f"{session.title} is left out: {error}."] if session.alive else []
    for (switch, _), hooks_of_one in switched.items():
        for session in sessions if everyone else ():
            # A grant for all goes by the command, so it would reach a managed twin in any session.
            hooks_of_one[:] = [pair for pair in hooks_of_one if not session.setup.is_managed(pair[1])]
        steps += [switch(context.paths, supervisor, hooks_of_one, everyone, seconds, reason)] if hooks_of_one else []
    if not steps:
        raise GatewatchError("\n".join(left_out) or f"no session runs a hook with {supervisor.match!r} in its command")
    steps = distinct(steps)
    steps[0].warnings.extend([f"While it is off, {supervisor.name} checks nothing there.", *left_out])
    what = f"{supervisor.name} in {'all sessions' if everyone else ', '.join(session.title for session in sessions)}"
    message = f"Disabled {what}, for {short_duration(seconds)}."
    return plan_steps(
        context, "disable", f"Disable {what}", steps, target=supervisor.name, reason=reason, message=message
    )
