"""Which sessions run under a supervisor's gate, and which of them its outage holds."""

import math
import re
from collections.abc import Iterator

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.model.supervisors import Guarded
from gatewatch.store.outages import Spell
from gatewatch.supervisors.reach import reaches

UNREACHABLE = (
    r"(?i)unreachable|not (?:reachable|running|responding|answering|listening)|connection (?:refused|timed out)"
    r"|(?:can ?not|can't|could ?not|couldn't|unable to|failed to) (?:connect|reach|contact|be reached)"
    r"|ECONNREFUSED|(?:did|does)(?: not|n't) (?:answer|respond)|no (?:answer|response) from"
    r"|(?:daemon|server|service|supervisor|socket|worker)\b.{0,40}\b(?:down|unavailable|offline|dead|timed out)\b"
)
IN_FLIGHT_SECONDS = 2.0
"""A hook that asked just before the daemon came up writes its refusal just after."""


def says_unreachable(message: str) -> bool:
    return re.search(UNREACHABLE, message[:2000]) is not None


def hooks_of(config: SupervisorConfig, session: Session) -> list[HookDef]:
    hooks = session.setup.hooks if reaches(config, session) else ()
    return [hook for hook in hooks if not hook.skipped and config.owns(hook)]


def gates_of(config: SupervisorConfig, session: Session) -> Iterator[Gate]:
    for gate in session.gates if reaches(config, session) else ():
        named = config.matches(gate.hook) or (gate.definition and config.owns(gate.definition))
        if named or (gate.hook is None and _sounds_like(config, session, gate)):
            yield gate


def _sounds_like(config: SupervisorConfig, session: Session, gate: Gate) -> bool:
    """A JSON denial names no hook, so it is told by its words."""
    runs_there = any(hook.event == gate.event for hook in hooks_of(config, session))
    return gate.recipe == config.name or (
        runs_there and (config.name in gate.message or says_unreachable(gate.message))
    )


def refused_since(gates: list[Gate]) -> float:
    """When its gates began to call it unreachable, with no pass in any session since; 0 if they do not."""
    passed = max((gate.last_pass for gate in gates), default=0.0)
    starts = (gate.since for gate in gates if gate.streak and gate.since >= passed and says_unreachable(gate.message))
    return min(starts, default=0.0)


def guarded(config: SupervisorConfig, session: Session, history: list[Spell], off: list[Grant]) -> Guarded | None:
    """None if the session has no such gate, or is over and was not held."""
    gates = list(gates_of(config, session))
    held = tuple(gate.key for gate in gates if _held(gate, session, history))
    hooks = [gate.definition for gate in gates if gate.definition] or hooks_of(config, session)
    if not held and not (session.alive and (gates or hooks)):
        return None
    hook = next((hook for hook in hooks if hook.scope == "plugin"), hooks[0] if hooks else None)
    disabled = any(grant.reaches(session.id) and grant.result != "no effect" for grant in off)
    stopped = session.left_off or (session.turn.ending is None and not _at_work(session))
    blocked = held and _at_work(session) and history[0].health in ("down", "hung")
    return Guarded(
        session=session.id,
        title=session.title,
        mode="unknown" if hook is None else "plugin" if hook.scope == "plugin" else "settings",
        source=(hook.plugin or hook.source) if hook else "",
        status="gave up" if held and stopped else "off" if disabled else "blocked" if blocked else "guarded",
        gates=held,
    )


def _at_work(session: Session) -> bool:
    return session.awaits_subagent or (session.turn.ending is None and session.state in ("working", "waiting"))


def _held(gate: Gate, session: Session, history: list[Spell]) -> bool:
    """Whether the gate's streak comes from the latest outage, and not from a verdict of the running daemon."""
    if not gate.streak or gate.last_block < session.turn.started or history[0].health == "unknown":
        return False
    if history[0].health == "up" and gate.last_block > history[0].since + IN_FLIGHT_SECONDS:
        return False
    last_up, back = _latest_outage(history)
    during = last_up <= gate.last_block <= back + IN_FLIGHT_SECONDS
    if says_unreachable(gate.message):
        return during or session.alive or history[0].health == "up"
    return during and (session.alive or session.blocked)


def _latest_outage(history: list[Spell]) -> tuple[float, float]:
    """When it was last seen up before that outage, and when it came back. Empty if there was none."""
    for index, spell in enumerate(history):
        if spell.health in ("down", "hung"):
            last_up = next((earlier.seen for earlier in history[index:] if earlier.health == "up"), 0.0)
            return last_up, history[index - 1].since if index else math.inf
    return math.inf, 0.0
