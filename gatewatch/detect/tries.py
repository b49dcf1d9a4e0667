"""What one thread has lately tried, and how that went: the evidence for diagnoses, loops and dead ends."""

from zlib import crc32

from msgspec import Struct

from gatewatch.detect.dead_ends import Cause, cause_of_failure, cause_of_refusal
from gatewatch.detect.episodes.intent import spell
from gatewatch.detect.episodes.messages import wording
from gatewatch.detect.gate_book import Position
from gatewatch.detect.likeness import is_everyday, sort_of_call
from gatewatch.events import ToolCall, ToolResult
from gatewatch.masking import MASK, mask, safe
from gatewatch.model.refusal import Refusal

_KEPT_TRIES = 100
_KEPT_FROM_EARLIER_TURNS = 8
"""A streak lasts across turns, and its diagnosis rests on all of it."""
_KEPT_PASSES = 2


class Try(Struct, gc=False, array_like=True):
    """A call that a hook, a rule or the lack of an approval refused."""

    gate: str
    """Or else the refusal's kind."""
    time: float
    turn: int
    reply: int
    tokens: int
    call: str
    tool: str
    spelled: str
    digest: int
    """The same for calls that are the same to the letter."""
    target: str
    """The file that it names, or else its episode."""
    episode: str
    sort: str
    everyday: bool
    words: int
    """The same for refusals in the same words."""
    passed: int = 0
    """The reply in which this call, or this tool on this file, ran with no objection."""
    passed_call: str = ""
    held_secret: bool = False


class Run(Struct, gc=False):
    """Replies in a row that met one dead end."""

    cause: Cause
    since: float
    tokens_at_start: int
    replies: int = 0
    last_reply: int = -1
    message: str = ""
    calls: list[str] = []


class TryBook(Struct, omit_defaults=True):
    refused: list[Try] = []
    ran: dict[str, list[ToolCall]] = {}
    """By tool, the session's latest calls that no hook objected to."""
    unmasked: set[str] = set()
    """The tools that have run since the text was last masked."""
    last_words: dict[str, str] = {}
    """The latest refusal of each kind that is no hook."""
    dead_end: Run | None = None

    def new_turn(self) -> None:
        self.refused, self.dead_end = self.refused[-_KEPT_FROM_EARLIER_TURNS:], None

    def see_result(self, result: ToolResult, call: ToolCall, at: Position) -> None:
        if ran := self.ran.get(call.tool):
            ran.append(call)
            del ran[:-_KEPT_PASSES]
        else:
            self.ran[call.tool] = [call]
        self.unmasked.add(call.tool)
        if self.refused and self.refused[-1].turn == at.turn:
            self._pass(call, at.reply)
        if result.failed or self.dead_end:
            self._meet(cause_of_failure(result.text) if result.failed else None, result.text, call, result.time, at)

    def see_refusal(self, refusal: Refusal, episode: str, call: ToolCall, at: Position) -> None:
        self._meet(cause_of_refusal(refusal), refusal.message, call, refusal.time, at)
        if refusal.kind in ("user", "git-hook"):
            return
        # A hook that follows the tool objects to a call that has run.
        self.ran[call.tool] = [other for other in self.ran.get(call.tool, ()) if other.id != call.id]
        for earlier in self.refused:
            if earlier.passed_call == call.id and earlier.gate == refusal.gate:
                earlier.passed, earlier.passed_call = 0, ""
        masked, sort = mask(call.input), sort_of_call(call)
        words = crc32(wording(mask(refusal.message), masked).encode(errors="replace"))
        tried = Try(
            refusal.gate or refusal.kind, refusal.time, at.turn, at.reply, at.tokens, call.id, call.tool, spell(call),
            _checksum(call, masked), mask(call.path) or episode, episode, sort, is_everyday(call, sort), words,
            held_secret=MASK in masked,
        )  # fmt: skip
        if not refusal.gate:
            self.last_words[refusal.kind] = safe(refusal.message, 300)
        self.refused = [*self.refused[1 - _KEPT_TRIES :], tried]

    def mask_text(self) -> None:
        """Of a call that ran, only enough is kept to show it."""
        for tool in self.unmasked:
            self.ran[tool] = [
                ToolCall(c.time, c.id, tool, safe(c.input, 200), c.shell, safe(c.path, 200)) for c in self.ran[tool]
            ]
        self.unmasked = set()

    def _pass(self, call: ToolCall, reply: int) -> None:
        waiting = [one for one in self.refused if one.tool == call.tool and not one.passed and one.reply != reply]
        if waiting:
            # Masking a long call is slow, and one that held no secret can only be repeated in the same letters.
            as_it_is = _checksum(call, call.input)
            may_repeat = any(tried.held_secret or tried.digest == as_it_is for tried in waiting)
            digest, path = _digest(call) if may_repeat else None, mask(call.path)
            for tried in waiting:
                if tried.digest == digest or tried.target == path:
                    tried.passed, tried.passed_call = reply, call.id

    def _meet(self, cause: Cause | None, message: str, call: ToolCall, time: float, at: Position) -> None:
        run = self.dead_end
        if cause is None:
            # A call made beside the one that met the dead end shows no way out of it.
            self.dead_end = run if run and run.last_reply == at.reply else None
            return
        if run is None or run.cause != cause:
            run = self.dead_end = Run(cause, time, at.tokens)
        run.replies += run.last_reply != at.reply
        run.last_reply, run.message, run.calls = at.reply, safe(message, 300), [*run.calls[-2:], spell(call)]


def _digest(call: ToolCall) -> int:
    return _checksum(call, mask(call.input))


def _checksum(call: ToolCall, text: str) -> int:
    return crc32(f"{call.tool} {' '.join(text.split())}".encode(errors="replace"), call.digest)
