"""What the daemon adds to the offers of a session that it holds, and what is said when it cannot."""

from dataclasses import replace
from pathlib import Path

from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.model.offers import Action, Offers
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Notice
from gatewatch.paths import Paths

_THROUGH_IT: tuple[Action, ...] = ("interrupt", "note", "answer")


def own_folder(paths: Paths) -> Path:
    return paths.state_dir / "codex-daemon"


def receipt_folder(paths: Paths) -> Path:
    return own_folder(paths) / "notes"


def is_served(session: Session) -> bool:
    return bool(session.alive and session.process and session.process.served)


def trouble(session: Session) -> str:
    return session.process.unserved if session.alive and session.process else ""


def through_daemon(session: Session, found: Offers) -> Offers:
    """`found` are the offers that need no daemon."""
    if cause := trouble(session):
        return found | {action: f"{cause}; {found[action]}" for action in _THROUGH_IT if found[action]}
    if not is_served(session):
        return found
    # Words would set the model going again while its prompt is still open.
    no_note = f"{session.title} waits for an answer; deny with your words, or answer first"
    return found | {
        "note": found["note"] and no_note if session.state == "waiting" else "",
        "kill": f"{session.title} runs in a daemon that serves other sessions too, so it gets no signal"
        + ("" if found["interrupt"] else "; `interrupt` ends its turn"),
    }


def why_not_answer(session: Session) -> str:
    instead = "answer in the session's own terminal"
    if not is_served(session):
        return f"gatewatch answers a Codex prompt only through the daemon of the TUI; {instead}"
    if session.state != "waiting":
        return f"{session.title} has no open prompt"
    return "" if any(each.id for each in session.questions) else f"gatewatch cannot answer such a prompt; {instead}"


def saying_why(session: Session, plan: Plan) -> Plan:
    """For a `resume` that can only print a command."""
    if plan.action != "resume" or plan.changes or not (cause := trouble(session)):
        return plan

    def apply(context: Context) -> Outcome:
        outcome = plan.apply(context)
        return replace(outcome, message=f"It cannot be woken from here: {cause}. {outcome.message}")

    return replace(plan, apply=apply)


def notices(sessions: list[Session]) -> list[Notice]:
    troubles = dict.fromkeys((session.config_dir, cause) for session in sessions if (cause := trouble(session)))
    return [
        Notice(
            f"In {folder}, {cause}. Until that changes, gatewatch reads only rollouts there: it sees no open prompt, "
            "and cannot interrupt, wake or answer through the daemon."
        )
        for folder, cause in troubles
    ]
