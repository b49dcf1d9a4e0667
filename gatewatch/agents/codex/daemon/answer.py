"""Answers one request of the daemon's, and listens for what came of it.

The daemon does not say whose answer it took. An answer that is left `pending` is not settled later.
"""

import time
from typing import Any

from gatewatch.agents.codex.daemon.questions import open_prompts
from gatewatch.agents.codex.daemon.turns import steer, unconfirmed
from gatewatch.collectors.codex.calls import as_text, parse_arguments
from gatewatch.collectors.codex.daemon import shapes
from gatewatch.collectors.codex.daemon.link import PATIENCE, DaemonError, Declined, Link, Message, connected, shaped
from gatewatch.collectors.codex.daemon.prompts import OpenPrompt
from gatewatch.collectors.codex.daemon.threads import Threads
from gatewatch.collectors.records import table_of
from gatewatch.collectors.transcript_end import records_with
from gatewatch.control import answering
from gatewatch.control.answering import Behavior
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.requests import Answer
from gatewatch.masking import mask
from gatewatch.model.session import Session
from gatewatch.text import OWN_MARK

TO_BE_DECLINED = 1.0
"""The daemon tells of a declined call at once, and of an allowed one only when it ends."""
_CLOSED = "The prompt had closed: it was answered in the terminal first, or its turn has ended. Nothing was sent."
_SECOND = "Somebody else answered first, and {}. Your answer was ignored."


def plan_answer(context: Context, session: Session, request: Answer) -> Plan:
    prompts = [(prompt, question) for prompt, question in open_prompts(context.paths, session) if question.id]

    def send(_: Context, question: str, behavior: Behavior, words: list[str]) -> Outcome:
        shown = next(prompt for prompt, _ in prompts if prompt.id == question)
        with connected(session.config_dir) as link:
            return _Delivery(link, session, shown).send(behavior, words)

    return answering.plan_answer(context, session, request, [question for _, question in prompts], send)


class _Delivery:
    def __init__(self, link: Link, session: Session, shown: OpenPrompt) -> None:
        self._link, self._shown, self._thread = link, shown, shown.about.thread_id
        self._rollout = session.files.get("" if self._thread == session.id else self._thread, "")
        self._threads = Threads(link, self._heard)
        self._ending = ""
        """The status with which the call ended, or `cut off` if its turn ended first."""

    def send(self, behavior: Behavior, words: list[str]) -> Outcome:
        """It replies only to a request that this very connection was sent, and that equals the one shown."""
        self._threads.look(self._thread)
        self._threads.until(lambda: self._is_open() or not self._threads.statuses[self._thread].waiting, TO_BE_DECLINED)
        if not self._is_open() or (behavior == "allow" and self._shown not in self._threads.prompts(self._thread)):
            return Outcome(_CLOSED, result="no effect")
        result = _result(self._shown, behavior, words)
        try:
            self._link.reply(self._shown.request, result)
            unsaid = self._say(words[0]) if behavior == "deny" and words else ""
            if not self._threads.until(lambda: not self._is_open(), PATIENCE):
                return unconfirmed(DaemonError("has not closed the prompt"))
            outcome = self._answered(result) if self._shown.questions else self._decided(behavior)
        except DaemonError as error:
            return unconfirmed(error)
        return Outcome(outcome.message + unsaid, result=outcome.result)

    def _is_open(self) -> bool:
        return any(each.id == self._shown.id for each in self._threads.prompts(self._thread))

    def _say(self, words: str) -> str:
        """A reply has no room for words, so they follow it as a note. Returns why they could not."""
        try:
            steer(
                self._link,
                self._thread,
                self._shown.about.turn_id or "",
                f"{OWN_MARK} The operator denied that: {words}",
            )
        except Declined as error:
            return f" The agent did not get your words: {error}."
        return ""

    def _heard(self, message: Message) -> None:
        if message.method == "item/completed":
            ended = shaped(message.params, shapes.AboutItem, message.method)
            if (ended.thread_id, ended.item.id) == (self._thread, self._shown.about.item_id):
                self._ending = self._ending or as_text(ended.item.status)
        elif message.method == "turn/completed":
            turn = shaped(message.params, shapes.AboutTurn, message.method).turn
            if turn.id == self._shown.about.turn_id and turn.status != "completed":
                self._ending = self._ending or "cut off"

    def _decided(self, behavior: Behavior) -> Outcome:
        self._threads.until(lambda: self._ending, TO_BE_DECLINED)
        if self._ending == "cut off":
            return Outcome("Its turn was ended at that moment, so your answer did nothing.", result="no effect")
        if behavior == "allow":
            if self._ending == "declined":
                return Outcome(_SECOND.format("the call was denied"), result="no effect")
            return Outcome("The daemon has closed the prompt, and the call was not denied.")
        if self._ending == "declined":
            return Outcome("The daemon has closed the prompt, and the call was denied.")
        # A command goes on where only a part of it, such as one connection, was asked about.
        if self._ending and not any(map(self._shown.params.get, ("approvalId", "networkApprovalContext"))):
            return Outcome(_SECOND.format("the call went ahead"), result="no effect")
        return Outcome("The daemon has closed the prompt, and has not said whose answer it took.", result="pending")

    def _answered(self, result: dict[str, Any]) -> Outcome:
        call, deadline = self._shown.about.item_id, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            for payload in (table_of(record.get("payload")) for record in records_with(self._rollout, call)):
                if payload.get("call_id") == call and "output" in payload:
                    if parse_arguments(as_text(payload["output"])).get("answers") == result["answers"]:
                        return Outcome("The rollout shows that the client took your answer.")
                    return Outcome(_SECOND.format("the agent has that answer"), result="no effect")
            time.sleep(0.1)
        return Outcome("The daemon has closed the prompt, and the rollout has no answer yet.", result="pending")


def _result(prompt: OpenPrompt, behavior: Behavior, words: list[str]) -> dict[str, Any]:
    """Never a decision that lasts beyond this one call."""
    if not prompt.questions:
        return {"decision": "accept" if behavior == "allow" else "decline"}
    answers = {}
    for part, word in zip(prompt.questions.questions, words if behavior == "allow" else (), strict=False):
        labels = {mask(option.label): option.label for option in part.options or ()}
        answers[part.id] = {"answers": [labels.get(word, word)]}
    return {"answers": answers}
