"""Turns a supervisor's gate off for a time: by its own off switch, or else by a bypass."""

from gatewatch.agents.claude.shim.rules import ANY, ShimRule
from gatewatch.agents.claude.shim.status import shim_status
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.grants.bypass import Request, bypass_step, distinct, is_managed, refuse_managed
from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import check_duration, new_entry
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.lookup import session_by_id
from gatewatch.control.plan import Context, Plan
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.session import Gate, Session
from gatewatch.model.setup import HookDef
from gatewatch.times import short_duration

# The same script may start the daemon on other events, and must go on doing so.
_GATING_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop")


def _hooks(supervisor: SupervisorConfig, session: Session) -> list[HookDef]:
    return [
        hook
        for hook in session.setup.hooks
        if hook.event in _GATING_EVENTS and not hook.skipped and supervisor.owns(hook)
    ]


def _shim_step(
    supervisor: SupervisorConfig, hooks: list[tuple[Session, HookDef]], everyone: bool, seconds: float, reason: str
) -> Step:
    sessions = list({session.id: session for session, _ in hooks}.values())
    switch = "=".join(supervisor.off_switch or ())
    unique = {(hook.event, hook.command, hook.plugin_root): hook for _, hook in hooks}
    rules = [ShimRule("disable" if switch else "bypass", hook, ANY, value=switch) for hook in unique.values()]
    held = [(each, gate) for each, hook in hooks for gate in each.gates if gate.definition == hook and gate.streak]

    def entry() -> Entry:
        session = None if everyone else sessions[0].id
        watched = [watch(each, gate) for each, gate in held]
        return new_entry(
            "disable", session, supervisor.name, seconds, reason, supervisor=supervisor.name, watched=watched
        )

    how = f"Run the hook of {supervisor.name} with {switch}" if switch else f"Skip the hook of {supervisor.name}"
    reach = [session.label for session in sessions if session.alive or not everyone]
    reach += ["Their subagents" + (", and new sessions that run the same hook command" if everyone else "")]
    where = "all sessions" if everyone else sessions[0].title
    return Step(f"{how} in {where}, for {short_duration(seconds)}", entry, reach, sessions, rules)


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
    by_shim: dict[str, list[tuple[Session, HookDef]]] = {}
    steps: list[Step] = []
    left_out: list[str] = []
    for session in sessions:
        hooks = _hooks(supervisor, session)
        if not hooks and not everyone:
            raise GatewatchError(f"no hook of {session.title} has {supervisor.match!r} in its command")
        for hook in hooks:
            try:
                refuse_managed(session, hook)
                status = shim_status(context.paths, session)
                if session.shim_reaches and hook.form == "shell":
                    if status.state in ("overridden", "unreachable"):
                        raise GatewatchError(f"disable would have no effect: {status.cause}")
                    by_shim.setdefault("" if everyone else session.id, []).append((session, hook))
                elif session.alive or not everyone:
                    unseen = Gate("", hook.event, mask(hook.command), supervisor.name, "named")
                    gate = next((gate for gate in session.gates if gate.definition == hook), unseen)
                    request = Request(context, session, gate, hook, seconds, False, reason, supervisor.name)
                    steps.append(bypass_step(request))
            except GatewatchError as error:
                if not everyone:
                    raise
                left_out += [f"{session.title} is left out: {error}."] if session.alive else []
    for hooks_of_one in by_shim.values():
        for session in sessions if everyone else ():
            # A grant for all goes by the command, so it would reach a managed twin in any session.
            hooks_of_one[:] = [pair for pair in hooks_of_one if not is_managed(session, pair[1])]
        steps += [_shim_step(supervisor, hooks_of_one, everyone, seconds, reason)] if hooks_of_one else []
    if not steps:
        raise GatewatchError("\n".join(left_out) or f"no session runs a hook with {supervisor.match!r} in its command")
    steps = distinct(steps)
    steps[0].warnings.extend([f"While it is off, {supervisor.name} checks nothing there.", *left_out])
    what = f"{supervisor.name} in {'all sessions' if everyone else ', '.join(session.title for session in sessions)}"
    message = f"Disabled {what}, for {short_duration(seconds)}."
    return plan_steps(
        context, "disable", f"Disable {what}", steps, target=supervisor.name, reason=reason, message=message
    )
