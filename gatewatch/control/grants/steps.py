"""A plan made of grants: all of them open, or none stays open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Means
from gatewatch.control.grants.open_close import open_grant
from gatewatch.control.grants.revoke import revoke_grants
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.model.session import Session


@dataclass(frozen=True)
class Step:
    """One grant. Its entry is made when the plan is applied, so that its time starts then."""

    change: str
    entry: Callable[[], Entry]
    reach: list[str]
    sessions: list[Session]
    means: Means
    warnings: list[str] = field(default_factory=list)
    prove: Callable[[], None] | None = None
    """Raises unless the hook is seen to be the gate. It runs before anything is changed."""


def plan_steps(
    context: Context, action: str, title: str, steps: Sequence[Step], *, target: str, reason: str, message: str
) -> Plan:
    first: list[Plan] = []
    for means in {type(step.means): step.means for step in steps}.values():
        sessions = {each.id: each for step in steps if type(step.means) is type(means) for each in step.sessions}
        first += filter(None, [means.prepare(context, list(sessions.values()))])

    def apply(context: Context) -> Outcome:
        for step in steps:
            if step.prove:
                step.prove()
        for plan in first:
            plan.apply(context)
        opened: list[str] = []
        try:
            for step in steps:
                entry = step.entry()
                opened.append(open_grant(context, action, entry, step.means))
                step.means.finish_opening(entry)
        except BaseException:
            revoke_grants(context, opened)
            raise
        return Outcome(message, opened, result="pending")

    return Plan(
        action,
        title,
        [*(line for plan in first for line in plan.changes), *(step.change for step in steps)],
        list(dict.fromkeys(line for step in steps for line in step.reach)),
        apply,
        list(
            dict.fromkeys(
                [
                    *(line for step in steps for line in step.warnings),
                    *(line for plan in first for line in plan.warnings),
                ]
            )
        ),
        list(dict.fromkeys(session.id for step in steps for session in step.sessions)),
        target,
        reason,
    )
