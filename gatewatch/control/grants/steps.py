"""A plan made of grants: all of them open, or none stays open."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from gatewatch.agents.claude.shim.install import ShimNeed
from gatewatch.agents.claude.shim.rules import ShimRule, supply_token
from gatewatch.agents.claude.shim.running_calls import mark_running_calls
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import open_grant
from gatewatch.control.grants.revoke import revoke_grants
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.model.session import Session


@dataclass(frozen=True)
class Step:
    """One grant. Its entry is made when the plan is applied, so that its time starts then."""

    change: str
    entry: Callable[[], Entry]
    reach: list[str]
    sessions: list[Session]
    rules: Sequence[ShimRule] = ()
    warnings: list[str] = field(default_factory=list)
    reading_sessions: Sequence[Session] = ()
    """The sessions in which a hook looks at the same token."""
    prove: Callable[[], None] | None = None
    """Raises unless the hook is seen to be the gate. It runs before anything is changed."""


def plan_steps(
    context: Context, action: str, title: str, steps: Sequence[Step], *, target: str, reason: str, message: str
) -> Plan:
    sessions = {session.id: session for step in steps if step.rules for session in step.sessions}
    shim = ShimNeed(context, list(sessions.values()), action)

    def apply(context: Context) -> Outcome:
        for step in steps:
            if step.prove:
                step.prove()
        shim.meet(context)
        opened: list[str] = []
        try:
            for step in steps:
                entry = step.entry()
                opened.append(open_grant(context, action, entry, step.rules))
                if entry.token and step.rules:
                    mark_running_calls(
                        context.paths, entry.token, [rule.hook for rule in step.rules], step.reading_sessions
                    )
                    with suppress(FileNotFoundError):  # It has expired or been revoked meanwhile.
                        supply_token(context.paths, entry)
        except BaseException:
            revoke_grants(context, opened)
            raise
        return Outcome(message, opened, result="pending")

    return Plan(
        action,
        title,
        [*shim.changes, *(step.change for step in steps)],
        list(dict.fromkeys(line for step in steps for line in step.reach)),
        apply,
        list(dict.fromkeys([*(line for step in steps for line in step.warnings), *shim.warnings])),
        list(dict.fromkeys(session.id for step in steps for session in step.sessions)),
        target,
        reason,
    )
