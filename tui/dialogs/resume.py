"""Asks for the words with which a session carries on. For one that has ended, it also copies its command."""

import shlex
from collections.abc import Callable
from functools import partial

from textual import events
from textual.app import ComposeResult

from gatewatch.control.requests import RESUME_PROMPT, Outcome, Relaunch, Resume
from gatewatch.model.session import Session
from gatewatch.tui.dialogs.form import Form
from gatewatch.tui.hosts.wording import title_of, whereabouts
from gatewatch.tui.refusals.clipboard import copy_on_desktop
from gatewatch.tui.spans import Paragraph, Span
from gatewatch.tui.view import View
from gatewatch.tui.widgets.text_pane import TextPane


class ResumeDialog(Form):
    """A plain wake is sent from here. A plan that changes more, warns, or starts a program is confirmed first."""

    AUTO_FOCUS = "Input, #accept"

    def __init__(self, view: View, session: Session, done: Callable[[Outcome], object] | None) -> None:
        super().__init__()
        self._view, self._session, self._done = view, session, done
        self._where = whereabouts(session)
        self._starts = session.can("resume-background")
        self.ASKS, self.LAST_FIELD_ACCEPTS = session.alive or self._starts, self._starts
        self._words = self.text_field("words", "What the agent should do now", RESUME_PROMPT)
        self._intro = TextPane()
        self._intro.can_focus = False

    def _text(self) -> list[Paragraph]:
        session = self._session
        if session.alive:
            return ["It starts a new turn on these words. Nothing is added to half-typed text.", ""]
        command: list[Paragraph] = [Span(session.resume_line, "strong"), ""]
        terminal = f"a terminal {self._where}".strip()
        if self._starts:
            copying = [Span("^y ", "key"), Span(f"copies the command for {terminal} instead:", "plain")]
            return [
                "It starts again in the background, if it can be given what it had and no more.",
                "",
                copying,
                *command,
            ]
        why_not = session.offers.get("resume-background", "").partition("; `")[0]
        cause = Span(f"It cannot be started in the background: {why_not}.", "muted")
        return [f"It has {session.state}. This resumes it in {terminal}:", *command, cause, ""]

    def compose(self) -> ComposeResult:
        self._intro.show(self._text())
        rows = [self.row("Words", self._words)] if self.ASKS else []
        label = "Review" if self._starts else "Send" if self.ASKS else "Copy"
        title = f"Resume {title_of(self.dashboard.snapshot, self._session)}"
        yield self.frame(title, self._intro, *rows, self.buttons(label))

    def hint(self) -> str:
        copies = not self.ASKS and self.focused is self.query_one("#accept")
        return "enter to copy · esc to close" if copies else super().hint()

    def take_key(self, event: events.Key) -> bool:
        if event.key == "ctrl+y" and not self._session.alive:
            self._copy()
            return True
        return super().take_key(event)

    def _copy(self) -> None:
        dashboard, line = self.dashboard, self._session.resume_line
        if self._where:  # `:` does nothing in any shell, whereas zsh would pass a comment on to the client.
            line = f": {shlex.quote(f'run this {self._where}')}; {line}"
        self.action_close()
        dashboard.copy_to_clipboard(line)
        dashboard.in_background(
            partial(copy_on_desktop, line), lambda _: dashboard.toast(line, "Sent to the clipboard")
        )

    def accept(self) -> None:
        if self.app.screen is not self:
            return
        if not self.ASKS:
            return self._copy()
        if not (words := self._words.value.strip()):
            self._intro.show([Span("There are no words. Write some, or cancel.", "attention"), ""])
            self.set_focus(self._words)
            return
        self.action_close()
        if self._starts:
            self._view.act(Relaunch(self._session.id, words), self._done)
        else:
            self._view.send(Resume(self._session.id, words), self._done)
