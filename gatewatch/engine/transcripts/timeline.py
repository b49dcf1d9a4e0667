"""A session's latest moments. They are read from the transcripts when asked for, and never stored."""

import heapq
from collections import deque

from gatewatch import events
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.detect.hook_names import hook_name
from gatewatch.detect.questions import call_in_words
from gatewatch.events import BEFORE_THE_TOOL
from gatewatch.masking import mask_start
from gatewatch.model.session import Session
from gatewatch.model.timeline import Moment

_MOMENTS = 400
_MOST_FILES = 12
_ENDINGS = {
    "cap": "The client overrode its gates and ended the turn.",
    "interrupted": "Interrupted.",
    "halted": "The turn was stopped.",
}


class Timeline:
    def __init__(self, session: Session) -> None:
        self._session = session.id
        active = sorted(session.subagents, key=lambda subagent: -subagent.last_activity)[:_MOST_FILES]
        paths = (session.files.get(key) for key in ("", *(subagent.id for subagent in active)))
        self._files = [_FileMoments(path, session.format) for path in dict.fromkeys(paths) if path]

    def read(self) -> list[Moment]:
        """Oldest first. Each file keeps its own order, since timestamps step backwards."""
        for file in self._files:
            try:
                file.read(self._session)
            except OSError:
                continue  # The snapshot reports unreadable files.
        return list(heapq.merge(*(file.moments for file in self._files), key=lambda moment: moment.time))[-_MOMENTS:]


class _FileMoments:
    def __init__(self, path: str, format_name: str) -> None:
        self.moments: deque[Moment] = deque(maxlen=_MOMENTS)
        self._end = TranscriptEnd(path, format_name)
        self._thread: events.Thread | None = None

    def read(self, session: str) -> None:
        latest: deque[tuple[events.Event, str | None]] = deque(maxlen=2 * _MOMENTS)
        for event in self._end.read():
            if isinstance(event, events.Thread):
                self._thread = event
            elif self._thread and self._thread.session == session and not isinstance(event, events.Reply):
                latest.append((event, self._thread.subagent))
        if not self._end.continues:
            self.moments.clear()
        for event, subagent in latest:
            if moment := _moment(event):
                text = mask_start(moment.text, 2000)
                self.moments.append(Moment(moment.time, moment.kind, moment.label, text, subagent))


def _moment(event: events.Event) -> Moment | None:
    match event:
        case events.Prompt(time, text):
            return Moment(time, "prompt", "prompt", text)
        case events.Prose(time, text) if text.strip():
            return Moment(time, "prose", "says", text)
        case events.ToolCall():
            return Moment(event.time, "call", event.tool, call_in_words(event))
        case events.ToolResult(failed=True):
            return Moment(event.time, "failure", "failed", event.text)
        case events.Refused():
            denied = event.kind != "hook" or event.event in BEFORE_THE_TOOL
            return Moment(event.time, "refusal", "deny" if denied else "block", event.message)
        case events.HookCrashed():
            name = hook_name(event.hook) if event.hook else f"a {event.event} hook"
            return Moment(event.time, "crash", "crash", f"{name}: {event.message}")
        case events.OwnWords(time, text):
            return Moment(time, "note", "note", text)
        case events.ApiFailed(time, message):
            return Moment(time, "end", "error", message)
        case events.TurnEnded(time, cause, message) if cause in _ENDINGS:
            return Moment(time, "end", "end", message if cause == "halted" and message else _ENDINGS[cause])
    return None
