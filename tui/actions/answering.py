"""The key that answers a prompt, or that leads to the hook which that needs."""

from functools import partial

from gatewatch.control.requests import Install
from gatewatch.model.session import Question, Session
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.routing import held_to
from gatewatch.tui.view import View


def answer_commands(view: View, session: Session) -> list[Command]:
    if "answer" not in session.offers:
        return []
    if any(question.needs_install for question in session.questions):
        install = Command("answer", partial(view.act_on, session.host, Install(answers=True)), "answer", acts=True)
        return held_to(view.dashboard.snapshot, session.host, [install])
    return [Command("answer", partial(_answer, view, session), "answer", acts=True, why_not=session.offers["answer"])]


def _answer(view: View, session: Session) -> None:
    from gatewatch.tui.dialogs.answer import AnswerDialog

    def show(question: Question) -> None:
        view.dashboard.open(AnswerDialog(session, question))

    view.choose("Answer which prompt?", [(each.words, each) for each in session.questions if each.id], show)
