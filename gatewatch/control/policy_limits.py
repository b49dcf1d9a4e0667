"""What a policy may never do, and what it needs. Checked when `watch` starts, and again before each action."""

import dataclasses
import os
from collections.abc import Iterable

from msgspec.structs import replace

from gatewatch.agents.registry import drivers
from gatewatch.config import Config
from gatewatch.config.overnight import PolicyConfig
from gatewatch.control.guard import caller_in_words, calling_agent
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context
from gatewatch.control.requests import Bypass, ByPolicy, Note, Relaunch, SessionRequest
from gatewatch.detect.labels import hook_label
from gatewatch.errors import ConfigError, GatewatchError
from gatewatch.events import BEFORE_THE_TOOL
from gatewatch.hook_events import is_per_tool, namesakes
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.store import audit

_STOPS = namesakes("Stop")
_STARTED = ("applied", "pending", "no effect")
_GUARDS = tuple(filter(is_per_tool, BEFORE_THE_TOOL))


def bypass_objection(hook: HookDef, hooks: Iterable[HookDef], config: Config) -> str:
    """Why no policy may bypass this hook; empty if one may."""
    script = hook_label(hook.resolved)
    if hook.event not in _STOPS:
        return f"{script} is a {hook.event} gate, and a policy may bypass only a Stop gate"
    for other in hooks:
        if other.event in _GUARDS and hook_label(other.resolved) == script:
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


def _check_resume(context: Context, title: str, session: Session) -> None:
    """The audit trail holds what every policy of every watcher has done."""
    if not 0 < (resets := session.turn.limit_resets) <= context.snapshot.time:
        raise GatewatchError(f"{session.title} did not end on a usage limit that is known to have reset")
    rows = [row for row in audit.entries(context.db, session=session.id) if row.action == "resume"]
    starts = [row for row in rows if row.actor.startswith("policy ") and row.result in _STARTED]
    if any(row.time >= resets for row in starts):
        raise GatewatchError(f"a policy has started {session.title} again for this limit already")
    if len(starts) >= max((policy.attempts for policy in context.config.policy if policy.title == title), default=0):
        raise GatewatchError(f"policies have started {session.title} again as often as `attempts` allows")


def within_limits(context: Context, asked: ByPolicy) -> Context:
    """The context in which to plan it. A policy never installs anything: that is for the operator to confirm."""
    request, sessions = asked.request, list[Session]()
    if isinstance(request, Relaunch):
        _check_resume(context, asked.title, session_by_id(context.snapshot, request.session))
    elif isinstance(request, SessionRequest):
        sessions.append(session_by_id(context.snapshot, request.session))
    for session_id, key in request.targets if isinstance(request, Bypass) else ():
        sessions.append(session := session_by_id(context.snapshot, session_id))
        _check_bypass(asked.title, session, gate_by_key(session, key), context.config)
    for session in () if asked.dry_run else sessions:
        by_daemon = isinstance(request, Note) and session.process and session.process.served
        refuse("" if by_daemon else context.driver(session).unready(session))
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
        raise GatewatchError(f"policies cannot act from inside {caller_in_words(agent)}; use a terminal of your own")
    needy = next((policy for policy in acting if policy.action not in ("restart", "resume")), None)
    if needy is None:
        return []
    wrapping = any(driver.awaits_wrapped_hooks() for driver in drivers(context.paths, context.config))
    if not (future or wrapping):
        raise GatewatchError(
            f"policy {needy.title!r} can work for no session: it needs the shim, and no config folder that the shim "
            f"reaches is watched; name one with {' or '.join(driver.agent.dir_flag for driver in shimmed)}"
        )
    causes: dict[str, str] = {}
    for session in future:
        if (cause := context.driver(session).unready(session)) and not wrapping:
            raise GatewatchError(f"policy {needy.title!r} cannot work for {session.config_dir}: {cause}")
        causes[f"sessions of {session.config_dir}"] = cause * os.path.isdir(session.config_dir)
    causes |= {session.title: context.driver(session).doubt(session) for session in live}
    return [f"Policies may not reach {title}: {cause}." for title, cause in causes.items() if cause]


def _check_rules(context: Context, policy: PolicyConfig, sessions: list[Session]) -> None:
    def reject(problem: str) -> ConfigError:
        return ConfigError(f"{context.paths.config_file}: [[policy]] {policy.title!r}: {problem}")

    for supervisor in context.config.supervisor if policy.action == "restart" else ():
        if policy.supervisor in ("", supervisor.name) and not (supervisor.start or supervisor.unit):
            raise reject(f"supervisor {supervisor.name} cannot be started; give it `start` or `unit`")
    for session in sessions if policy.action == "bypass" else ():
        for hook in session.setup.hooks:
            named = hook.event in (*_STOPS, *_GUARDS) and policy.names(hook.command)
            if named and (objection := bypass_objection(hook, session.setup.hooks, context.config)):
                raise reject(f'{objection}; name another gate, or use action = "end-turn"')
