"""Watches a session that is given words, from the moment of the plan until it is seen to start on them."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.control.plan import Context
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.events import ApiFailed, Event, OwnWords, Prompt, Refused, Reply
from gatewatch.hook_events import holds
from gatewatch.masking import safe
from gatewatch.model.session import Session
from gatewatch.system.liveness import running
from gatewatch.text import clean
from gatewatch.times import local_time

LONGEST_WORDS = 4000
PATIENCE = 10.0
_WINDOW = 1 << 20
_TO_BE_REFUSED = 1.5
"""A prompt that a hook halts is written down first, and its refusal just after."""


def checked_words(prompt: str) -> str:
    if not (words := clean(prompt).strip()):
        raise UsageError("the prompt is empty")
    if len(words) > LONGEST_WORDS:
        raise UsageError(f"the prompt is too long; write at most {LONGEST_WORDS:,} characters")
    return words


def limit_warnings(context: Context, session: Session) -> list[str]:
    if (resets := session.turn.limit_resets) <= context.snapshot.time:
        return []
    return [f"Its usage limit resets only on {local_time(resets, '%a %d %b at %H:%M')}, so it may fail again."]


class NextTurn:
    def __init__(self, context: Context, session: Session) -> None:
        self.session = session
        self._collector = context.driver(session).collector(Path(session.config_dir))
        self._end: TranscriptEnd | None = None
        self._events: list[Event] = []
        self.events().clear()

    def status(self) -> tuple[str | None, float]:
        """As it is this instant. None for a client that does not tell."""
        own = (each for each in self._collector.presences() if each.session == self.session.id and each.alive)
        return next(((each.status, each.status_since) for each in own), (None, 0.0))

    def events(self) -> list[Event]:
        """Those since the plan."""
        if self._end is None and (path := self._transcript()):
            self._end = TranscriptEnd(path, self.session.format, _WINDOW)
        with suppress(OSError):
            self._events += self._end.read() if self._end else ()
        return self._events

    def _transcript(self) -> str:
        """A session has none before its first prompt."""
        named = (path for path in self._collector.transcripts() if Path(path).stem.endswith(self.session.id))
        return self.session.files.get("") or next(named, "")

    def check_at_rest(self) -> None:
        session, process = self.session, self.session.process
        if process and not running(process.pid, process.started):
            raise GatewatchError(f"{session.title} has ended meanwhile, so nothing was sent")
        others = (each for each in self._collector.presences() if each.alive and each.session != session.id)
        if process and not process.shared and any(each.process and each.process.pid == process.pid for each in others):
            raise GatewatchError(f"the client of {session.title} has gone on to another session, so nothing was sent")
        if self.status()[0] in ("busy", "waiting") or any(isinstance(each, Prompt | Reply) for each in self.events()):
            raise GatewatchError(f"{session.title} has been given other work meanwhile, so nothing was sent")

    def outcome(self, words: str, if_unseen: str, gone: Callable[[], bool] = lambda: False) -> Outcome:
        """`applied` only once its transcript has a turn that began with these words."""
        title, deadline, began = self.session.title, time.monotonic() + PATIENCE, False
        while time.monotonic() < deadline:
            seen, over = False, gone()
            for event in self.events():
                if isinstance(event, Prompt) and _has(event.text, words):
                    seen = True
                elif isinstance(event, OwnWords) and _has(event.text, words):
                    return Outcome(f"{title} had just begun other work, and got the words in that turn.")
                elif isinstance(event, Refused) and holds(event.event) == "prompt":
                    message = f"A {event.event} hook of {title} refused the words: {safe(event.message, 200)}"
                    return Outcome(message, result="no effect")
                elif seen and isinstance(event, ApiFailed):
                    message = f"{title} got the words, but the API failed: {safe(event.message, 200)}"
                    return Outcome(message, result="no effect")
                elif seen and isinstance(event, Reply):
                    return Outcome(f"{title} has started on the words.")
            if seen and not began:
                began, deadline = True, time.monotonic() + _TO_BE_REFUSED
            if over:
                break
            time.sleep(0.1)
        if began:
            return Outcome(f"{title} has started on the words.")
        return Outcome(f"{title} has not been seen to start on the words. {if_unseen}", result="pending")


def _has(text: str, words: str) -> bool:
    """A client escapes what looks like its own tags, and rearranges a slash command."""
    return " ".join(words.replace(">", "<").split("<")[0].split()[: 1 if words[0] == "/" else 20]) in " ".join(
        text.split()
    )
