"""`answer`."""

import click

from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.control.lookup import find_session
from gatewatch.control.requests import Answer
from gatewatch.model.snapshot import Snapshot


@click.command()
@session_argument
@click.argument("words", nargs=-1, metavar="[allow|deny|TEXT...]")
@click.option("--question", metavar="ID", help="Answer only this prompt; `status --json` has its id.")
@yes_option
@pass_invocation
def answer(invocation: Invocation, session: str, words: tuple[str, ...], question: str | None, yes: bool) -> None:
    """Answer a session's open prompt; Claude Code needs `install --answers`.

    TEXT answers a question: give one for each. For a call or a plan, TEXT denies it and tells the agent why.
    With no answer, the prompt is only shown.

    Join several options of one question with commas. An allow is for that one call. A deny is listed in the history as
    a person's rejection, and raises no finding.
    """

    def request(snapshot: Snapshot) -> Answer:
        found = find_session(snapshot, session)
        asked = (each for each in found.questions if each.kind == "question" and question in (None, each.id))
        if words and words[0] in ("allow", "deny") and not any(words[0] in each.choices for each in asked):
            return Answer(found.id, "allow" if words[0] == "allow" else "deny", list(words[1:]), question)
        return Answer(found.id, None, list(words), question)

    act(invocation, "answer", request, yes)
