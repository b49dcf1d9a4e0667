"""From `r` to the dialog that fits the session."""

from collections.abc import Callable

from gatewatch.control.requests import Outcome, Resume
from gatewatch.model.session import Session
from gatewatch.tui.view import View


def resume_session(view: View, session: Session, done: Callable[[Outcome], object] | None = None) -> None:
    from gatewatch.tui.dialogs.resume import ResumeDialog

    if session.can("resume") and (session.takes_words or not session.alive):
        view.dashboard.open(ResumeDialog(view, session, done))
    else:
        view.act(Resume(session.id), done)  # It tells where to go, or why not.
