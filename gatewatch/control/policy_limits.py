"""What a policy may never do, and what it needs. Checked when `watch` starts, and again before each action."""

import dataclasses
from collections.abc import Iterable

from msgspec.structs import replace

from gatewatch.agents.registry import drivers
from gatewatch.config import Config
from gatewatch.config.overnight import PolicyConfig
from gatewatch.control.guard import calling_agent
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context
from gatewatch.control.requests import Bypass, ByPolicy, SessionRequest
from gatewatch.detect.labels import hook_label
from gatewatch.errors import ConfigError, GatewatchError
from gatewatch.events import BEFORE_THE_TOOL, STOP_EVENTS
from gatewatch.model.session import Gate, Session, short_id
from gatewatch.model.setup import HookDef


def bypass_objection(hook: HookDef, hooks: Iterable[HookDef], config: Config) -> str:
    """Why no policy may bypass this hook; empty if one may."""
    script = hook_label(hook.resolved)
    if hook.event not in STOP_EVENTS:
        return f"{script} is a {hook.event} gate, and a policy may bypass only a Stop gate"
    for other in hooks:
        if other.event in BEFORE_THE_TOOL and hook_label(other.resolved) == script:
            return f"{script} also serves {other.event} (in {other.source}), and no policy may open such a gate"
    for supervisor in config.supervisor:
        if supervisor.owns(hook):
            return f"{script} is the gate of supervisor {supervisor.name}, and no policy may disable a supervisor"
    return ""


def _check_bypass(title: str, session: Session, gate: Gate, config: Config) -> None:
    if gate.definition is None:
        raise GatewatchError(f"no settings file defines {gate.label}, so what a bypass would reach is not known")
    # The host's snapshot may be newer than the one in which the policy chose the gate.
    if not any(
        policy.title == title and policy.gate and policy.names(gate.definition.command) for policy in config.policy
    ):
        raise GatewatchError(f"{gate.label} is not the gate that the policy names")
    if objection := bypass_objection(gate.definition, session.setup.hooks, config):
        raise GatewatchError(objection)
    if gate.definition.form != "shell":
        raise GatewatchError(f"the shim does not reach {gate.label}, and any other bypass would reach other sessions")


def within_limits(context: Context, asked: ByPolicy) -> Context:
    """The context in which to plan it. A policy never installs anything: that is for the operator to confirm."""
    request, sessions = asked.request, list[Session]()
    if isinstance(request, SessionRequest):
        sessions.append(session_by_id(context.snapshot, request.session))
    for session_id, key in request.targets if isinstance(request, Bypass) else ():
        sessions.append(session := session_by_id(context.snapshot, session_id))
        _check_bypass(asked.title, session, gate_by_key(session, key), context.config)
    for session in () if asked.dry_run else sessions:
        refuse(context.driver(session).unready(session))
    # Any hook may read a token file, while the shim opens one hook, on one event, in one session.
    rules = tuple(replace(rule, token="") for rule in context.config.gate)
    return dataclasses.replace(context, config=replace(context.config, gate=rules))


def preflight(context: Context) -> list[str]:
    """Raises if a policy cannot work at all, and returns warnings about the sessions in which it cannot."""
    policies = context.config.policy
    live = [session for session in context.snapshot.sessions if session.alive]
    # Stand-ins for the sessions that are yet to start. A stream log has no settings to judge them by.
    shimmed = [driver for driver in drivers(context.paths, context.config) if driver.has_shim]
    future = [
        Session("", each.agent, "", "", "idle", each.config_dir, setup=each.setup("", None))
        for driver in shimmed
        for each in driver.collectors()
    ]
    for policy in policies:
        _check_rules(context, policy, [*future, *live])
    acting = [policy for policy in policies if not policy.dry_run]
    if acting and (agent := calling_agent(context)):
        raise GatewatchError(
            f"policies cannot act from inside agent session {short_id(agent)}; use a terminal of your own"
        )
    needy = next((policy for policy in acting if policy.action != "restart"), None)
    if needy is None:
        return []
    if not future:
        raise GatewatchError(
            f"policy {needy.title!r} can work for no session: it needs the shim, and no config folder that the shim "
            f"reaches is watched; name one with {' or '.join(driver.agent.dir_flag for driver in shimmed)}"
        )
    for session in future:
        if cause := context.driver(session).unready(session):
            raise GatewatchError(f"policy {needy.title!r} cannot work for {session.config_dir}: {cause}")
    causes = {session.title: context.driver(session).doubt(session) for session in live}
    return [f"Policies may not reach {title}: {cause}." for title, cause in causes.items() if cause]


def _check_rules(context: Context, policy: PolicyConfig, sessions: list[Session]) -> None:
    def reject(problem: str) -> ConfigError:
        return ConfigError(f"{context.paths.config_file}: [[policy]] {policy.title!r}: {problem}")

    for supervisor in context.config.supervisor if policy.action == "restart" else ():
        if policy.supervisor in ("", supervisor.name) and not (supervisor.start or supervisor.unit):
            raise reject(f"supervisor {supervisor.name} cannot be started; give it `start` or `unit`")
    for session in sessions if policy.action == "bypass" else ():
        for hook in session.setup.hooks:
            named = hook.event in (*STOP_EVENTS, *BEFORE_THE_TOOL) and policy.names(hook.command)
            if named and (objection := bypass_objection(hook, session.setup.hooks, context.config)):
                raise reject(f'{objection}; name another gate, or use action = "end-turn"')
