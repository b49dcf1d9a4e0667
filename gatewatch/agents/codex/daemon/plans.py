"""Says which requests go through the daemon."""

from gatewatch.agents.codex.daemon import turns
from gatewatch.agents.codex.daemon.answer import plan_answer
from gatewatch.control import requests
from gatewatch.control.plan import Context, Plan
from gatewatch.model.session import Session


def plan_served(context: Context, session: Session, request: requests.SessionRequest) -> Plan | None:
    """None for a request that is planned as for any other session."""
    match request:
        case requests.Interrupt():
            return turns.plan_interrupt(session)
        case requests.Resume(prompt=prompt):
            return turns.plan_wake(context, session, prompt)
        case requests.Note(text=text, gate=None) if session.state == "working":
            return turns.plan_note(session, text)
        case requests.Note(text=text, gate=None) if session.state == "idle" and context.by_operator:
            return turns.plan_wake(context, session, text)
        case requests.Answer():
            return plan_answer(context, session, request)
    return None
