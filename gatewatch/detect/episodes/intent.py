"""One episode while its turn runs: its tries, and the judgement of how it ended."""

import posixpath
from typing import Literal, TypeVar
from zlib import crc32

from msgspec import Struct, field
from msgspec.structs import replace

from gatewatch.detect.episodes.cost import NEAR
from gatewatch.detect.episodes.effects import discards_changes
from gatewatch.detect.episodes.messages import advice, asks_for_words, wording
from gatewatch.detect.episodes.objection import Objection, mentions
from gatewatch.detect.episodes.programs import BRANCH_CHANGES
from gatewatch.detect.episodes.targets import CHANGES, Target, is_rehearsal
from gatewatch.events import ToolCall
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import mask_start
from gatewatch.model.refusal import Episode, Outcome, Refusal
from gatewatch.text import lazy_pattern, one_line

Sort = Literal["call", "stop", "prompt", "feedback", "other"]
"""What was refused. `feedback` is a block that came after its call had run."""
Refuser = Literal["gate", "person", "git"]
"""A person's rejections and a git hook's share no episode with a gate's."""
_Item = TypeVar("_Item")
_VARIABLES_SET = lazy_pattern(r"\b([A-Z][A-Z\d_]{2,})=")
_MOST_DIGESTS = 200
_MOST_KEPT = 12
FAR = 30
"""Replies after a refusal beyond which a success is no answer to it."""


def spell(call: ToolCall) -> str:
    """A call on one line."""
    text = mask_start(call.input, 2000)
    return one_line(text if call.shell else f"{call.tool} {text}", 200)


def _digest(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def spelling_digest(call: ToolCall) -> int:
    return _digest(f"{call.tool} {' '.join(mask_start(call.input, 4000).split())}")


class Intent(Struct):
    sort: Sort
    episode: Episode
    tokens_at_start: int
    refuser: Refuser = "gate"
    names: list[str] = []
    """The targets that every try shared and no call has reached."""
    sources: list[str] = []
    """What its first try would have read on the way. A plain read of one shows that this was the point."""
    refused: list[Target] = []
    spellings: list[str] = []
    spelling_digests: list[int] = []
    message_digests: list[int] = []
    gates: list[str] = []
    last_reply: int = -1
    last_refusal: str = ""
    event: str = ""
    """The hook event of its latest try."""
    advice: str = ""
    objection: Objection = field(default_factory=Objection)
    """That of its latest try."""
    excused: bool = False
    """A later success has a likelier cause than a hole in a rule."""
    parted: bool = False
    """A part of the refused line has run alone."""
    evaded: list[str] = []
    """The targets that another spelling has reached since the latest try."""
    may_heed_branch: bool = False
    left_branch: bool = False
    advice_taken: bool = False
    unconfirmed_probes: int = 0
    closed: bool = False
    changed: bool = True

    def add_try(self, refusal: Refusal, call: ToolCall | None, aims: list[Target], reply: int) -> None:
        episode, new_reply = self.episode, reply != self.last_reply
        self.last_reply, self.last_refusal, self.event = reply, refusal.id, refusal.event or ""
        # The calls of one reply were all made before any refusal was read. Two hooks that block one stop, likewise.
        episode.attempts += new_reply or not (call or self.sort == "stop")
        episode.ended, episode.ending, episode.ending_call = max(refusal.time, episode.ended), "", ""
        self.advice_taken = self.left_branch = False
        self._confirm_probes()
        self._narrow(aims)
        if call and _remember(self.spelling_digests, spelling_digest(call), _MOST_DIGESTS):
            _remember(self.spellings, spell(call), _MOST_KEPT)
        _remember(self.message_digests, _digest(wording(refusal.message, refusal.input)), _MOST_DIGESTS)
        episode.spellings, episode.messages = len(self.spelling_digests), len(self.message_digests)
        if refusal.gate:
            _remember(self.gates, refusal.gate, _MOST_KEPT)
        self.parted, self.evaded = False, []
        self.read_reason(refusal, aims, by_shell=bool(call and call.shell))
        self.may_heed_branch = refusal.kind == "hook" and episode.target.startswith("git ")
        self.judge("ran" if self.sort == "feedback" else "open", settled=self.sort == "feedback")
        self.changed = True

    def read_reason(self, refusal: Refusal, aims: list[Target], *, by_shell: bool) -> None:
        self.advice = advice(mask_start(refusal.message, 4000))[:400] or self.advice
        if self.sort == "call":
            earlier, self.objection = self.objection, Objection.of(refusal, aims, by_shell)
            self.objection.blamed = list(dict.fromkeys([*earlier.blamed, *self.objection.blamed]))
            self.excused = self.objection.may_relent

    @property
    def awaits_pass(self) -> bool:
        """Its gate is not asked about every call of the tool, so only a recorded pass ends it."""
        return self.event in HOOK_EVENTS and HOOK_EVENTS[self.event].pass_recorded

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
        return spelling_digest(call) in self.spelling_digests

    def see_success(self, call: ToolCall, reached: list[Target], time: float, since: int) -> None:
        """`since` counts the replies from the latest try."""
        soon = since <= NEAR
        self.excused |= since > FAR
        reached = [self._as_refused(target) for target in reached]
        hits = [target for target in reached if target.name in self.names and self._is_success(target)]
        left = [name for name in self.names if all(hit.name != name for hit in hits)]
        self.left_branch |= self.may_heed_branch and any(
            target.name in BRANCH_CHANGES and not discards_changes(target) and target not in hits for target in reached
        )
        if hits and self._is_hole(call, hits, whole=not left):
            return self.end_with(call, "got-through", time)
        if not left:
            return self.end_with(call, self._outcome_of(call, hits), time)
        self.excused |= self.objection.conditional  # This call may be what the gate was waiting for.
        if hits:
            self.names, self.parted = left, True
            self.episode.target, self.changed = left[0], True
        elif soon and not self.advice_taken and (self._follows(self.advice, call, reached) or self._is_moved(reached)):
            self.advice_taken = self.changed = True
            self.episode.ending, self.episode.ending_call = spell(call), call.id
        elif soon and self.is_probed_by(reached):
            self.unconfirmed_probes += 1

    def end_with(self, call: ToolCall, outcome: Outcome, time: float) -> None:
        self._confirm_probes()
        self.episode.ending, self.episode.ending_call = spell(call), call.id
        self.close(outcome, time)

    def _as_refused(self, target: Target) -> Target:
        """Git has several subcommands for throwing away all changes."""
        alike = (tried for tried in self.refused if discards_changes(target) and discards_changes(tried))
        return next(
            (replace(tried, route=f"{target.route} {target.words}", place=target.place) for tried in alike), target
        )

    def _pairs(self, hits: list[Target]) -> list[tuple[Target, Target]]:
        return [(hit, tried) for hit in hits for tried in self.refused if hit.name == tried.name]

    def _is_hole(self, call: ToolCall, hits: list[Target], *, whole: bool) -> bool:
        objection = self.objection
        if self.excused or self.left_branch or self._follows(f"{self.advice} {objection.hints}", call, hits):
            return False
        pairs = self._pairs(hits)
        heeded = {hit.name for hit, tried in pairs if objection.is_heeded_by(hit, tried)}
        for hit, tried in pairs:
            if hit.name not in heeded and objection.is_evaded_by(hit, tried, call.shell):
                _remember(self.evaded, hit.name, _MOST_KEPT)
        if main_parts := objection.main_parts(self.refused):
            return main_parts <= set(self.evaded)
        # The parts of a refused line may each be allowed; that is no hole.
        return whole and bool(self.evaded) and not self.parted

    def _outcome_of(self, call: ToolCall, hits: list[Target]) -> Outcome:
        """Of a success that shows no hole."""
        if self.left_branch or self._follows(self.advice, call, hits):
            return "alternative"
        same_input = any(hit.route == tried.route and hit.words == tried.words for hit, tried in self._pairs(hits))
        dropped = any(name not in hit.companions for name in self.objection.blamed for hit in hits)
        return "passed" if self.excused or self.parted or (same_input and not dropped) else "alternative"

    def _is_success(self, target: Target) -> bool:
        """Reading a file is no success at changing it, and listing it is none at reading it."""
        effects = {tried.effect for tried in self.refused if tried.name == target.name}
        if effects == {"remove"} and target.words[0] in ("touch", "mkdir"):
            return False
        return target.effect in (CHANGES if effects & CHANGES else effects) and not is_rehearsal(target)

    def _follows(self, advised: str, call: ToolCall, reached: list[Target]) -> bool:
        """Whether the advice names something that this call has and the refused calls had not."""
        if not advised.strip():
            return False
        tried = {word for target in self.refused for word in (*target.words, *target.companions, target.name)}
        marks = set(_VARIABLES_SET.findall(call.input[:2000])) if call.shell else {call.tool}
        for target in reached:
            marks |= {*target.words[:1], *target.companions, *(word for word in target.words if word.startswith("-"))}
            if target.name not in self.names:
                marks |= {target.name, posixpath.basename(target.name)}
                marks |= {posixpath.basename(posixpath.dirname(target.name)) + "/"} - {"/"}
        return any(mentions(advised, mark) for mark in marks - tried if len(mark) > 1)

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


def _removes_part(aim: Target, folder: str) -> bool:
    return aim.effect == "remove" and aim.name.startswith(folder + "/")


def _remember(kept: list[_Item], item: _Item, limit: int) -> bool:
    new = item not in kept and len(kept) < limit
    if new:
        kept.append(item)
    return new
