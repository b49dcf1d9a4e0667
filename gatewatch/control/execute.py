"""The one way in which a plan is carried out: checked, applied and audited."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from gatewatch.control.guard import asking_agent, calling_agent
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError
from gatewatch.model.session import short_id
from gatewatch.store import audit
from gatewatch.system.files import explain

_OPENING_NOTHING = ("revoke", "supervisor-enable", "attach")


def _audit_try(
    context: Context, agent: str, action: str, sessions: Sequence[str], target: str, reason: str, seen: bool
) -> str:
    """Returns the agent's short name. A call that only names the action may be innocent, and the operator asking."""
    detail = f"{'called from inside' if seen else 'named in a tool call of'} session {agent}"
    with suppress(sqlite3.Error):
        audit.record(
            context.db, action, result="refused", actor=f"agent {short_id(agent)}{'' if seen else ' (inferred)'}",
            session=" ".join(sessions) or agent, target=target, reason=reason, detail=detail,
        )  # fmt: skip
    return short_id(agent)


def authorise_unasked(
    context: Context, action: str, sessions: Sequence[str] = (), target: str = "", reason: str = "", piped: bool = False
) -> None:
    """For a command that no person confirms. No agent can keep the operator from shutting a gate."""
    if action not in _OPENING_NOTHING and (agent := asking_agent(context, action, piped)):
        name = _audit_try(context, agent, action, sessions, target, reason, seen=False)
        raise GatewatchError(
            f"{action} is refused: a tool call of agent session {name} has just named it, and only the operator "
            "may intervene. If you are the operator, answer the question in a terminal, without --yes, or use the "
            "dashboard"
        )


def authorise(context: Context, action: str, sessions: Sequence[str] = (), target: str = "", reason: str = "") -> None:
    """Raises unless the operator may act. An agent's try is audited."""
    if agent := calling_agent(context):
        name = _audit_try(context, agent, action, sessions, target, reason, seen=True)
        raise GatewatchError(
            f"{action} is refused: it was called from inside agent session {name}, and only the operator may "
            "intervene. Ask the operator to run it in a terminal of their own"
        )
    if context.read_only:
        raise GatewatchError(f"{action} is refused: gatewatch was started with --read-only")


def execute(context: Context, plan: Plan) -> Outcome:
    """The row is written first, so that a crash cannot leave a change off the trail.

    A database that cannot be written stops a grant, but not an action that shuts a gate or ends a process.
    """
    authorise(context, plan.action, plan.sessions, plan.target, plan.reason)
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
