"""The one way in which a plan is carried out: checked, applied and audited."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from gatewatch.control.files import explain
from gatewatch.control.guard import calling_agent
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError
from gatewatch.store import audit


def authorise(context: Context, action: str, sessions: Sequence[str] = (), target: str = "", reason: str = "") -> None:
    """Raises unless the operator may act. An agent's try is audited."""
    if agent := calling_agent(context):
        caller = context.snapshot.session(agent)
        name = caller.short_id if caller else agent
        with suppress(sqlite3.Error):
            audit.record(
                context.db, action, result="refused", actor=f"agent {name}", session=" ".join(sessions) or agent,
                target=target, reason=reason, detail=f"called from inside session {agent}",
            )  # fmt: skip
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
