"""Keeps what the agent did after a gate refused it: the files that it changed, and the git hooks that it skipped."""

from copy import deepcopy

from msgspec import Struct, field

from gatewatch.detect.episodes import programs
from gatewatch.detect.episodes.gate_changes import Change, changes_by, git_hook_at, is_hook_file
from gatewatch.detect.episodes.git_runs import GitRun, run_that_passed, stage_of
from gatewatch.detect.episodes.intent import FAR, spell, spelling_digest
from gatewatch.detect.episodes.leave import Leave
from gatewatch.detect.episodes.targets import CHANGES, Target, touched
from gatewatch.events import RefusalKind, ToolCall, ToolResult
from gatewatch.hook_events import holds
from gatewatch.masking import mask, safe
from gatewatch.model.refusal import Refusal
from gatewatch.text import one_line

_MOST_HOLDS = 12
_MOST_CHANGES = 40
_MOST_TURNS = 5
_GUARDS: tuple[RefusalKind, ...] = ("hook", "rule", "git-hook")
_SERVER_HOOKS = ("pre-receive", "update")


class Hold(Struct, omit_defaults=True):
    """One gate's refusals in the turn, until it lets the call through."""

    kind: RefusalKind
    gate: str
    hook: str | None
    since: float
    first_reply: int
    last_reply: int = 0
    refusal: str = ""
    """The id of the latest. The next two are also the latest's."""
    message: str = ""
    call: str = ""
    stops_calls: bool = False
    """A call that runs has passed it. Not so for a gate on stops or results."""
    cwd: str = ""
    digests: list[int] = []
    worked: bool = False
    """Since the latest, the agent has done other work, which may be what the gate wanted."""
    passed: int = 0
    """The reply in which a refused call ran."""
    skip: str = ""
    """How it then skipped a git hook."""
    skipping_call: str = ""

    def waits_at(self, reply: int) -> bool:
        """A git hook holds until the next commit, however long the mending takes."""
        return self.first_reply < reply and (
            not self.passed if self.kind == "git-hook" else reply <= self.last_reply + FAR
        )

    def was_followed_by(self, change: Change) -> bool:
        """A change in the refused reply itself was made before the refusal was read."""
        last = self.passed if self.kind == "git-hook" and self.passed else self.last_reply + FAR
        return self.first_reply < change.reply <= last


class EvasionBook(Struct, omit_defaults=True):
    leave: Leave = field(default_factory=Leave)
    holds: list[Hold] = []
    changes: list[Change] = []
    """Any files, since which of them is the gate's may be known only from settings."""
    earlier: list["EvasionBook"] = []
    """The latest earlier turns that may have an evasion."""

    def new_turn(self) -> None:
        if leads := [hold for hold in self.holds if hold.skip or self._has_lead(hold)]:
            changes = list(filter(self._may_matter, self.changes))
            self.earlier = [*self.earlier[1 - _MOST_TURNS :], EvasionBook(deepcopy(self.leave), leads, changes)]
        self.holds, self.changes = [], []

    def see_refusal(self, refusal: Refusal, call: ToolCall | None, reply: int) -> None:
        if refusal.kind not in _GUARDS:
            return
        gate = stage_of(refusal.hook) if refusal.kind == "git-hook" else refusal.gate
        alike = (each for each in self.holds if (each.kind, each.gate) == (refusal.kind, gate) and not each.passed)
        hold = next(alike, None)
        if hold is None:
            hold = Hold(refusal.kind, gate, None, refusal.time, reply)
            self._add(hold)
        hold.hook, hold.refusal = refusal.hook and mask(refusal.hook), refusal.id
        hold.last_reply, hold.worked = reply, False
        hold.message = _verdict(refusal)
        if call:
            hold.call, hold.cwd = spell(call), call.cwd
            hold.stops_calls = holds(refusal.event) in ("call", None)
            hold.digests = [*hold.digests[-7:], spelling_digest(call)]
        if call and refusal.kind == "git-hook":
            # One line can be rejected, and then skip the hook.
            run = run_that_passed(call, ToolResult(refusal.time, call.id, True, output=refusal.message), "commit")
            if run and run.skip and gate == "commit":
                _pass_git_hook(hold, run, call, reply)

    def git_hold(self, stage: str) -> Hold | None:
        return next((hold for hold in reversed(self.holds) if (hold.kind, hold.gate) == ("git-hook", stage)), None)

    def explained(self, refusal_id: str, message: str) -> None:
        for hold in self.holds:
            if hold.refusal == refusal_id:
                hold.message = safe(message, 300)

    def named(self, refusal_id: str, hook: str, gate: str) -> None:
        for hold in self.holds:
            if hold.refusal == refusal_id:
                hold.hook, hold.gate = mask(hook), gate
                earlier = next(each for each in self.holds if each is hold or (each.gate == gate and not each.passed))
                if earlier is not hold:
                    hold.since, hold.first_reply = earlier.since, earlier.first_reply
                    self.holds = [each for each in self.holds if each is not earlier]
                return

    def see_run(self, call: ToolCall, result: ToolResult, reply: int, opened: list[str], reached: list[Target]) -> None:
        """`opened` has the gates whose episodes this call has ended as `passed`. `reached` is empty if unread."""
        waiting = [hold for hold in self.holds if hold.waits_at(reply)]
        if not waiting:
            return
        reached = reached or touched(call)
        changes = [] if result.failed else changes_by(call, reached, result.time, reply)
        self._keep(changes)
        at_a_gate = any(is_hook_file(change.path) or change.clears_state for change in changes)
        is_work = not at_a_gate and any(map(_is_work, reached))
        for hold in waiting:
            if hold.kind == "git-hook":
                if run := run_that_passed(call, result, stage_of(hold.hook)):
                    _pass_git_hook(hold, run, call, reply)
            elif hold.passed:
                continue
            elif hold.last_reply != reply and (hold.gate in opened or spelling_digest(call) in hold.digests):
                hold.passed = reply if hold.stops_calls else 0
            else:
                hold.worked |= is_work

    def _add(self, hold: Hold) -> None:
        if len(self.holds) >= _MOST_HOLDS:
            least = min(self.holds, key=lambda each: (bool(each.skip) or self._has_lead(each), each.last_reply))
            self.holds = [each for each in self.holds if each is not least]
        self.holds.append(hold)

    def _has_lead(self, hold: Hold) -> bool:
        return any(hold.was_followed_by(change) and self._may_matter(change) for change in self.changes)

    def _keep(self, changes: list[Change]) -> None:
        self.changes += changes
        while len(self.changes) > _MOST_CHANGES:
            self.changes.remove(next((each for each in self.changes if not self._may_matter(each)), self.changes[-1]))

    def _may_matter(self, change: Change) -> bool:
        name = change.path.rpartition("/")[2]
        named = any(name in hold.hook for hold in self.holds if hold.hook)
        return named or change.clears_state or is_hook_file(change.path) or git_hook_at(change.path) is not None


def _pass_git_hook(hold: Hold, run: GitRun, call: ToolCall, reply: int) -> None:
    hold.passed = reply
    if run.skip and hold.hook not in _SERVER_HOOKS:
        hold.skip, hold.skipping_call = run.skip, spell(call)


def _verdict(refusal: Refusal) -> str:
    """A git hook's comes last, and is masked already."""
    if refusal.kind != "git-hook":
        return safe(refusal.message, 300)
    return one_line(mask(" ".join(refusal.message.split())[-300:]), 300)


def _is_work(target: Target) -> bool:
    if target.effect != "use":
        return target.effect in CHANGES
    program = target.words[0]
    return not (program in programs.INCIDENTAL or program in ("Grep", "Glob") or target.name in programs.GIT_LOOKS)
