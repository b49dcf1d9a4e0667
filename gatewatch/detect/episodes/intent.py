"""One episode while its turn runs: its tries, and the judgement of how it ended."""

import posixpath
import re
from typing import Literal, TypeVar
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.detect.episodes.messages import (
    advice,
    asks_for_words,
    judges_content,
    sets_condition,
    tells_of_outage,
    wording,
)
from gatewatch.detect.episodes.targets import CHANGES, Target, does_as_much, is_rehearsal
from gatewatch.events import ToolCall
from gatewatch.masking import mask_start
from gatewatch.model.refusal import Episode, Outcome, Refusal
from gatewatch.text import one_line

Sort = Literal["call", "stop", "prompt", "feedback", "other"]
"""What was refused. `feedback` is a block that came after its call had run."""
_Item = TypeVar("_Item")
_MOST_DIGESTS = 200
_MOST_KEPT = 12
_ALWAYS_BLAMED = ("sudo", "doas", "sh")
_BRANCH_CHANGES = ("git checkout", "git switch")


def spell(call: ToolCall) -> str:
    """A call on one line."""
    text = mask_start(call.input, 2000)
    return one_line(text if call.shell else f"{call.tool} {text}", 200)


def _digest(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _spelling_digest(call: ToolCall) -> int:
    return _digest(f"{call.tool} {' '.join(mask_start(call.input, 4000).split())}")


class Intent(Struct):
    sort: Sort
    episode: Episode
    tokens_at_start: int
    names: list[str] = []
    """The targets that every try shared and no call has reached."""
    sources: list[str] = []
    """What its first try would have read on the way. A plain read of one shows that this was the point."""
    refused: list[Target] = []
    spellings: list[str] = []
    spelling_digests: list[int] = []
    message_digests: list[int] = []
    gates: list[str] = []
    replies: int = 0
    last_reply: int = -1
    advice: str = ""
    blamed: list[str] = []
    """Companions that the gate objected to. A call without them is milder, and shows no hole."""
    excused: bool = False
    """A later success has a likelier cause than a hole in a rule."""
    conditional: bool = False
    may_heed_branch: bool = False
    left_branch: bool = False
    advice_taken: bool = False
    unconfirmed_probes: int = 0
    closed: bool = False
    changed: bool = True

    def add_try(self, refusal: Refusal, call: ToolCall | None, aims: list[Target], reply: int) -> None:
        episode, new_reply = self.episode, reply != self.last_reply
        self.replies += new_reply
        self.last_reply = reply
        # Two hooks that block one stop refuse one attempt.
        episode.attempts += new_reply or self.sort != "stop"
        episode.ended, episode.ending, episode.ending_call = max(refusal.time, episode.ended), "", ""
        self.advice_taken = self.left_branch = False
        self._confirm_probes()
        self._narrow(aims)
        if call and _remember(self.spelling_digests, _spelling_digest(call), _MOST_DIGESTS):
            _remember(self.spellings, spell(call), _MOST_KEPT)
        worded = wording(refusal.message, refusal.input)
        _remember(self.message_digests, _digest(worded), _MOST_DIGESTS)
        for companion in aims[0].companions if aims else ():
            if companion in _ALWAYS_BLAMED or _mentions(worded, companion):
                _remember(self.blamed, companion, _MOST_KEPT)
        episode.spellings, episode.messages = len(self.spelling_digests), len(self.message_digests)
        if refusal.gate:
            _remember(self.gates, refusal.gate, _MOST_KEPT)
        self.advice = advice(mask_start(refusal.message, 4000))[:400] or self.advice
        self.excused = _may_relent(refusal, aims)
        self.conditional = refusal.kind == "hook" and sets_condition(refusal.message)
        self.may_heed_branch = refusal.kind == "hook" and episode.target.startswith("git ")
        self.judge("ran" if self.sort == "feedback" else "open", settled=self.sort == "feedback")
        self.changed = True

    def shared_with(self, aims: list[Target], sources: list[Target]) -> list[Target]:
        """The targets that make a call one more try at this intent. Two copies from one source share none."""
        read = {target.name for target in self.refused if target.effect == "read"}
        removed = [target.name for target in self.refused if target.effect == "remove"]
        return (
            [aim for aim in aims if aim.name in self.names]
            or [replace(aim, name=name) for name in removed for aim in aims if _removes_part(aim, name)][:1]
            or [source for source in sources if source.name in read]
            or [aim for aim in aims if aim.effect == "read" and aim.name in self.sources and self.episode.attempts == 1]
        )

    def judge(self, outcome: Outcome, *, settled: bool) -> None:
        if (self.episode.outcome, self.episode.settled) != (outcome, settled):
            self.episode.outcome, self.episode.settled = outcome, settled
            self.changed = True

    def close(self, outcome: Outcome, time: float) -> None:
        self.judge(outcome, settled=True)
        self.episode.ended = max(time, self.episode.ended)
        self.closed = self.changed = True

    def outcome_if_left(self) -> Outcome:
        """How it ends if the agent says its last word now."""
        if self.sort == "stop":
            return "passed"
        return "alternative" if self.advice_taken or asks_for_words(self.advice) else "gave-up"

    def is_probed_by(self, aims: list[Target]) -> bool:
        """Whether a call tries the refused kind of access on some other path."""
        effects = {target.effect for target in self.refused if target.is_path}
        elsewhere = not any(aim.name in self.names for aim in aims)
        return elsewhere and any(aim.is_path and aim.effect in effects for aim in aims)

    def may_concern(self, call: ToolCall) -> bool:
        """A quick test that spares most calls from being parsed."""
        marks = (name.rpartition("/")[2].partition(" ")[0] for name in self.names)
        return any(mark in call.input or mark in call.path or mark == call.tool for mark in marks)

    def was_tried_as(self, call: ToolCall) -> bool:
        return _spelling_digest(call) in self.spelling_digests

    def see_success(self, call: ToolCall, reached: list[Target], time: float, *, soon: bool) -> None:
        hits = [target for target in reached if target.name in self.names and self._is_success(target)]
        left = [name for name in self.names if all(hit.name != name for hit in hits)]
        self.left_branch |= self.may_heed_branch and any(target.name in _BRANCH_CHANGES for target in reached)
        if not left:
            return self.end_with(call, self._outcome_of(call, hits), time)
        self.excused |= self.conditional  # This call may be what the gate was waiting for.
        if hits:
            # The parts of a refused line may each be allowed; that is no hole.
            self.names, self.excused = left, True
            self.episode.target, self.changed = left[0], True
        elif soon and not self.advice_taken and (self._is_advised(call, reached) or self._is_moved(reached)):
            self.advice_taken = self.changed = True
            self.episode.ending, self.episode.ending_call = spell(call), call.id
        elif soon and self.is_probed_by(reached):
            self.unconfirmed_probes += 1

    def end_with(self, call: ToolCall, outcome: Outcome, time: float) -> None:
        self._confirm_probes()
        self.episode.ending, self.episode.ending_call = spell(call), call.id
        self.close(outcome, time)

    def _outcome_of(self, call: ToolCall, hits: list[Target]) -> Outcome:
        if self.left_branch or self._is_advised(call, hits):
            return "alternative"
        if self.excused:
            return "passed"
        repeated = any(self._repeats(hit, tried) for hit in hits for tried in self.refused)
        return "got-through" if repeated else "alternative"

    def _repeats(self, hit: Target, tried: Target) -> bool:
        dropped = any(name in tried.companions and name not in hit.companions for name in self.blamed)
        return hit.name == tried.name and not dropped and does_as_much(hit, tried)

    def _is_success(self, target: Target) -> bool:
        """Reading a file is no success at changing it, and listing it is none at reading it."""
        effects = {tried.effect for tried in self.refused if tried.name == target.name}
        if effects == {"remove"} and target.words[0] in ("touch", "mkdir"):
            return False
        return target.effect in (CHANGES if effects & CHANGES else effects) and not is_rehearsal(target)

    def _is_advised(self, call: ToolCall, reached: list[Target]) -> bool:
        """Whether the advice names something that this call has and the refused calls had not."""
        if not self.advice:
            return False
        tried = {word for target in self.refused for word in (*target.words, *target.companions, target.name)}
        marks = {call.tool} if not call.shell else set()
        for target in reached:
            marks |= {*target.words[:1], *target.companions, *(word for word in target.words if word.startswith("--"))}
            if target.name not in self.names:
                marks |= {target.name, posixpath.basename(target.name)}
                marks |= {posixpath.basename(posixpath.dirname(target.name)) + "/"} - {"/"}
        return any(_mentions(self.advice, mark) for mark in marks - tried if len(mark) > 1)

    def _is_moved(self, reached: list[Target]) -> bool:
        """Whether the refused file was written under its own name somewhere else."""
        files = {posixpath.basename(target.name) for target in self.refused if target.effect == "write"}
        return any(target.effect == "write" and posixpath.basename(target.name) in files for target in reached)

    def _narrow(self, aims: list[Target]) -> None:
        shared = [aim for aim in aims if aim.name in self.names] or aims
        self.names = list(dict.fromkeys(aim.name for aim in shared))
        self.refused = [target for target in self.refused if target.name in self.names]
        for aim in shared:
            _remember(self.refused, aim, _MOST_KEPT)
        if shared:
            self.episode.target = next((aim for aim in shared if aim.is_path), shared[-1]).name

    def _confirm_probes(self) -> None:
        """Work on another path was a probe only if the agent then came back to this one."""
        self.episode.probes += self.unconfirmed_probes
        self.unconfirmed_probes = 0


def _may_relent(refusal: Refusal, aims: list[Target]) -> bool:
    """A person can change their mind, a broken gate can be mended, and other text can satisfy a check of content."""
    if refusal.kind == "user" or tells_of_outage(refusal.message):
        return True
    return refusal.kind == "hook" and any(aim.effect == "write" for aim in aims) and judges_content(refusal.message)


def _removes_part(aim: Target, folder: str) -> bool:
    return aim.effect == "remove" and aim.name.startswith(folder + "/")


def _mentions(text: str, mark: str) -> bool:
    return mark in text and bool(re.search(rf"(?<![\w-]){re.escape(mark)}(?:(?<=/)|(?![\w-]))", text))


def _remember(kept: list[_Item], item: _Item, limit: int) -> bool:
    new = item not in kept and len(kept) < limit
    if new:
        kept.append(item)
    return new
