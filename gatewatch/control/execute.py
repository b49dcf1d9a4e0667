"""The one way in which a plan is carried out: checked, applied and audited."""

import sqlite3
from contextlib import suppress

from gatewatch.agents.registry import AGENTS
from gatewatch.control.guard import asking_agent, caller_in_words, calling_agent
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Attempt, Outcome
from gatewatch.errors import GatewatchError
from gatewatch.model.session import short_id
from gatewatch.store import audit
from gatewatch.system.files import explain

_OPENING_NOTHING = ("revoke", "supervisor-enable", "attach")


def _audit_try(context: Context, agent: str, attempt: Attempt, seen: bool) -> str:
    """Returns the agent's short name. A call that only names the action may be innocent, and the operator asking."""
    detail = f"{'called from inside' if seen else 'named in a tool call of'} session {agent}"
    known = all(agent != client.name for client in AGENTS)
    actor = f"agent {short_id(agent) if known else agent}{'' if seen else ' (inferred)'}"
    with suppress(sqlite3.Error):
        audit.record(
            context.db, attempt.action, result="refused", actor=actor,
            session=" ".join(attempt.sessions) or agent * known, target=attempt.target, reason=attempt.reason,
            detail=detail if known else f"called from inside {caller_in_words(agent)}",
        )  # fmt: skip
    return short_id(agent)


def authorise(context: Context, attempt: Attempt) -> None:
    """Raises unless the operator may act. An agent's try is audited, and never keeps them from shutting a gate."""
    action = attempt.action
    if agent := calling_agent(context):
        _audit_try(context, agent, attempt, seen=True)
        raise GatewatchError(
            f"{action} is refused: it was called from inside {caller_in_words(agent)}, and only the operator may "
            "intervene. Ask the operator to run it in a terminal of their own"
        )
    if context.read_only:
        raise GatewatchError(f"{action} is refused: gatewatch was started with --read-only")
    unasked = attempt.confirmed_by != "person" and action not in _OPENING_NOTHING
    if unasked and (agent := asking_agent(context, action, piped=attempt.confirmed_by == "pipe")):
        name = _audit_try(context, agent, attempt, seen=False)
        raise GatewatchError(
            f"{action} is refused: a tool call of agent session {name} has just named it, and only the operator "
            "may intervene. If you are the operator, answer the question in a terminal, without --yes, or use the "
            "dashboard"
        )


def execute(context: Context, plan: Plan) -> Outcome:
    """The row is written first, so that a crash cannot leave a change off the trail.

    A database that cannot be written stops a grant, but not an action that shuts a gate or ends a process.
    """
    authorise(context, Attempt(plan.action, "person", plan.sessions, plan.target, plan.reason))
    row = 0
    with suppress(sqlite3.Error):
        row = audit.record(
            context.db, plan.action, result="pending", actor=context.actor, session=" ".join(plan.sessions),
            target=plan.target, reason=plan.reason,
        )  # fmt: skip
    try:
        outcome = plan.apply(context)
    except (GatewatchError, OSError, sqlite3.Error) as error:
        with suppress(sqlite3.Error):
            audit.settle(context.db, row, "failed", explain(error))
        if isinstance(error, GatewatchError):
            raise
        raise GatewatchError(f"{plan.action} failed: {explain(error)}") from None
    with suppress(sqlite3.Error):
        if outcome.grants:
            audit.discard(context.db, row)  # Each grant has a row of its own.
        else:
            audit.settle(context.db, row, outcome.result, outcome.message)
    return outcome
