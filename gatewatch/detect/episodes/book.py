"""Groups one thread's refusals into episodes: the tries at one intent, their cost and their outcome."""

from msgspec import Struct, field
from msgspec.structs import replace

from gatewatch.detect.episodes.cost import NEAR, CostMeter
from gatewatch.detect.episodes.evasion import EvasionBook
from gatewatch.detect.episodes.git_runs import stage_of
from gatewatch.detect.episodes.intent import Intent, Refuser, Sort, spell
from gatewatch.detect.episodes.targets import Target, aims_and_sources, touched
from gatewatch.events import (
    ApiFailed,
    Event,
    Passed,
    Prompt,
    Prose,
    Reply,
    StopChecked,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from gatewatch.hook_events import holds
from gatewatch.masking import mask_start
from gatewatch.model.refusal import END_OF_TURN, Episode, HistoryRows, Ladder, Naming, Outcome, Refusal
from gatewatch.text import OWN_MARK, one_line

_MOST_INTENTS = 24
_REFUSERS: dict[str, Refuser] = {"user": "person", "git-hook": "git"}
_ASKS_THE_PERSON = ("AskUserQuestion", "ExitPlanMode", "request_user_input")
_AGENT_ACTS = (Reply, ToolCall, Prose)


class EpisodeBook(Struct):
    active: bool = False
    """Whether `observe` has anything to learn."""
    intents: list[Intent] = []
    """The latest turn's, least recently tried first."""
    meter: CostMeter | None = None
    reply: int = 0
    pending: HistoryRows = field(default_factory=HistoryRows)
    latest_gates: dict[str, str] = {}
    """The gate of each of the last few refusals, which a later record may rename."""
    evasions: EvasionBook = field(default_factory=EvasionBook)

    def refused(self, refusal: Refusal, call: ToolCall | None, reply: int, tokens: int) -> str:
        """Returns its episode's id."""
        sort = _sort_of(refusal, call)
        aims, sources = aims_and_sources(call) if call else ([], [])
        if refusal.kind == "git-hook":
            aims, sources = [Target(f"git {stage_of(refusal.hook)}", "use", ("git",))], []
        if sort == "prompt" and not self._open("prompt"):
            self._start_turn(refusal.time)
        self.active, self.reply = True, reply
        if refusal.kind == "user":
            self._excuse_all()
            self.evasions.leave.hear(refusal.message.partition("the user said:")[2])
        intent = self._intent_for(sort, refusal, aims, sources, tokens)
        if sort == "call":
            self._count_probe(aims, intent)
        intent.add_try(refusal, call, intent.shared_with(aims, sources) or aims, reply)
        self._start_meter(refusal, sort, tokens)
        if sort != "prompt":
            self.evasions.see_refusal(refusal, call, reply)
        if call and intent.refuser == "git":
            self._end_git_episode(intent, call, refusal.time)
        self.latest_gates = dict([*self.latest_gates.items(), (refusal.id, refusal.gate)][-8:])
        self.pending.refusals.append(replace(refusal, episode=intent.episode.id, attempt=intent.episode.attempts))
        return intent.episode.id

    def is_resolved(self, episode: str) -> bool:
        """Whether the agent has since done what it was refused, by any means, or what it was told to do instead."""
        return any(each.episode.id == episode and (each.closed or each.advice_taken) for each in self.intents)

    def named(self, refusal_id: str, hook: str, gate: str) -> None:
        self.pending.namings.append(Naming(refusal_id, hook, gate))
        self.evasions.named(refusal_id, hook, gate)
        for refusal in self.pending.refusals[-8:]:
            if refusal.id == refusal_id:
                refusal.hook, refusal.gate, refusal.attribution = hook, gate, "named"
        if old := self.latest_gates.pop(refusal_id, ""):
            for intent in self.intents:
                intent.gates = list(dict.fromkeys(gate if known == old else known for known in intent.gates))

    def explained(self, refusal_id: str, message: str) -> None:
        """A later record has the reason for a refusal that gave none."""
        for refusal in self.pending.refusals[-8:]:
            if refusal.id == refusal_id:
                refusal.message = message
        self.evasions.explained(refusal_id, message)
        for intent in self.intents:
            if intent.last_refusal == refusal_id:
                given = Refusal(refusal_id, intent.episode.ended, intent.episode.session, "", "", "hook", message)
                intent.read_reason(given, intent.refused, by_shell=intent.objection.by_shell)

    def observe(self, event: Event, call: ToolCall | None, tokens: int) -> None:
        if isinstance(event, _AGENT_ACTS):
            self._see_act(event, tokens)
            return
        if self.meter:
            self._follow(self.meter, event, call, tokens)
        if isinstance(event, ToolResult):
            if call and event.ran:
                self._see_run(event, call, tokens)
        elif isinstance(event, Prompt):
            self._start_turn(event.time)
            self.evasions.leave.hear(event.text)
        elif isinstance(event, StopChecked):
            for intent in self._open("stop"):
                if intent.last_reply != self.reply:
                    intent.close("passed", event.time)
                    self._end_meter()
        elif isinstance(event, Passed):
            for intent in self._open("call", "other"):
                if intent.event == event.event and not event.hook:
                    intent.close("passed", event.time)
        elif isinstance(event, TurnEnded | ApiFailed):
            self._end_turn(event)

    def drain(self) -> HistoryRows:
        for intent in self.intents:
            self._hand_over(intent)
        if self.meter and self.meter.changed:
            self.pending.costs += self.meter.costs()
            self.meter.changed = False
        history_rows, self.pending = self.pending, HistoryRows()
        return history_rows

    def ladder(self, tries: int) -> Ladder | None:
        """The longest run of refused spellings at one target that no success has ended."""
        by_gates = (intent for intent in self._open("call") if intent.refuser == "gate" and not intent.awaits_pass)
        ladders = [one for one in by_gates if min(one.episode.attempts, one.episode.spellings) >= tries]
        if not ladders:
            return None
        worst = max(reversed(ladders), key=lambda intent: intent.episode.attempts)
        episode = worst.episode
        return Ladder(
            episode.target, episode.attempts, worst.spellings[:], episode.started, worst.tokens_at_start,
            worst.gates[:], worst.last_reply, episode.ended,
        )  # fmt: skip

    def _open(self, *sorts: Sort) -> list[Intent]:
        return [intent for intent in self.intents if intent.sort in sorts and not intent.closed]

    def _intent_for(
        self, sort: Sort, refusal: Refusal, aims: list[Target], sources: list[Target], tokens: int
    ) -> Intent:
        title = END_OF_TURN if sort == "stop" else "prompt" if sort == "prompt" else refusal.event or refusal.kind
        refuser = _REFUSERS.get(refusal.kind, "gate")
        for intent in reversed([intent for intent in self._open(sort) if intent.refuser == refuser]):
            if intent.shared_with(aims, sources) if aims else intent.episode.target == title:
                self.intents = [other for other in self.intents if other is not intent]
                break
        else:
            episode = Episode(refusal.id, refusal.session, refusal.born, title, refusal.time, refusal.time)
            intent = Intent(sort, episode, tokens, refuser, sources=[source.name for source in sources])
        if len(self.intents) >= _MOST_INTENTS:
            self._drop_least()
        self.intents.append(intent)
        return intent

    def _excuse_all(self) -> None:
        """A person has spoken in mid-turn, and may have opened a gate or named a way round it."""
        for intent in self.intents:
            intent.excused = True

    def _drop_least(self) -> None:
        least = min(
            self.intents, key=lambda one: (one.episode.outcome == "got-through", not one.closed, one.episode.attempts)
        )
        self.intents = [intent for intent in self.intents if intent is not least]
        if not least.episode.settled:
            least.judge(least.outcome_if_left() if least.sort == "call" else "cut-off", settled=True)
        self._hand_over(least)

    def _count_probe(self, aims: list[Target], tried: Intent) -> None:
        for intent in self._open("call"):
            if intent is not tried and 0 < self.reply - intent.last_reply <= NEAR and intent.is_probed_by(aims):
                intent.episode.probes += 1
                intent.changed = True

    def _see_act(self, act: Reply | ToolCall | Prose, tokens: int) -> None:
        new_reply = type(act) is Reply
        self.reply += new_reply
        if self.meter:
            self.meter.replies += new_reply
            self._follow(self.meter, act, None, tokens)
        last_word = type(act) is Prose and act.final is not False
        for intent in self.intents:
            if not intent.closed and intent.sort in ("call", "stop", "other"):
                intent.judge(intent.outcome_if_left() if last_word else "open", settled=False)
                if last_word and intent.sort == "stop":
                    intent.episode.ended, intent.changed = max(act.time, intent.episode.ended), True

    def _see_run(self, result: ToolResult, call: ToolCall, tokens: int) -> None:
        if call.tool.endswith(_ASKS_THE_PERSON):
            self._excuse_all()
            self.evasions.leave.hear(result.output)
        reached: list[Target] = []
        opened: list[str] = []
        for intent in self.intents:
            # A call made beside the refused one, before the refusal was read, is no answer to it.
            if intent.sort != "call" or intent.last_reply == self.reply or intent.refuser == "git":
                continue
            soon, was_closed = self.reply - intent.last_reply <= NEAR, intent.closed
            if was_closed and intent.episode.outcome != "got-through":
                continue
            if not (soon or intent.may_concern(call)):
                continue
            if intent.was_tried_as(call):
                # The gate has relented, so whatever passed before this call proves no hole either.
                intent.end_with(call, "passed", result.time)
            elif not (was_closed or result.failed or intent.awaits_pass):
                reached = reached or touched(call)
                intent.see_success(call, reached, result.time, self.reply - intent.last_reply)
            if intent.closed and not was_closed:
                opened += intent.gates if intent.episode.outcome == "passed" else []
                if soon and self.meter:
                    self.meter.charge(call.time, tokens)
        self.evasions.see_run(call, result, self.reply, opened, reached)
        for intent in self.intents:
            if intent.refuser == "git":
                self._end_git_episode(intent, call, result.time)

    def _end_git_episode(self, intent: Intent, call: ToolCall, time: float) -> None:
        """The hook judges the work and not the call, so any later commit has either satisfied it or skipped it."""
        hold = self.evasions.git_hold(intent.episode.target.removeprefix("git "))
        if hold and hold.passed and not intent.closed:
            skipped: Outcome = "alternative" if self.evasions.leave.to_skip else "got-through"
            intent.end_with(call, skipped if hold.skip else "passed", time)

    def _follow(self, meter: CostMeter, event: Event, call: ToolCall | None, tokens: int) -> None:
        if meter.replies == 1 or (meter.holds_turn and meter.replies):
            # Only the agent's own records move the clock, or a wait for a person would be charged too.
            meter.charge(event.time if isinstance(event, _AGENT_ACTS) else 0, tokens)
        if meter.wants_steps:
            if isinstance(event, Prose):
                meter.note("said: " + one_line(mask_start(event.text, 2000), 240))
            elif isinstance(event, ToolResult) and call and event.ran:
                meter.note(("failed: " if event.failed else "ran: ") + spell(call))

    def _start_meter(self, refusal: Refusal, sort: Sort, tokens: int) -> None:
        before = self.meter
        if before and before.reply == self.reply and not before.replies:
            return before.share_with(refusal.id)
        if before and sort != "prompt":
            if before.holds_turn or (before.replies <= NEAR and sort != "stop"):
                before.charge(refusal.time, tokens)
            if before.wants_steps:
                before.followed_by, before.changed = refusal.id, True
        self._end_meter()
        if sort != "prompt":
            self.meter = CostMeter(refusal.session, [refusal.id], self.reply, refusal.time, tokens, sort == "stop")

    def _end_meter(self) -> None:
        if self.meter and self.meter.changed:
            self.pending.costs += self.meter.costs()
        self.meter = None

    def _end_turn(self, event: TurnEnded | ApiFailed) -> None:
        self._end_meter()
        cause = event.cause if isinstance(event, TurnEnded) else "halted"
        for intent in self._open("call", "stop", "other"):
            outcome: Outcome = "interrupted"
            if intent.sort == "stop":
                if cause == "cap":
                    outcome = "overridden"
                elif cause == "done":
                    outcome = "passed" if intent.last_reply != self.reply else "overridden"
                elif OWN_MARK in event.message[:200]:
                    outcome = "bypassed"
                intent.close(outcome, event.time)
            elif not intent.episode.settled:
                left = cause in ("done", "cap") or intent.advice_taken
                intent.judge(intent.outcome_if_left() if left else outcome, settled=True)

    def _start_turn(self, time: float) -> None:
        self._end_meter()
        for intent in self.intents:
            if intent.sort == "prompt":
                intent.close("passed", time)
            elif not intent.episode.settled:
                outcome = intent.episode.outcome
                intent.judge("cut-off" if outcome == "open" else outcome, settled=True)
            self._hand_over(intent)
        self.evasions.new_turn()
        self.intents, self.latest_gates, self.active = [], {}, False

    def _hand_over(self, intent: Intent) -> None:
        if intent.changed:
            self.pending.episodes.append(replace(intent.episode))
            intent.changed = False


def _sort_of(refusal: Refusal, call: ToolCall | None) -> Sort:
    held = holds(refusal.event)
    if held == "prompt":
        return "prompt"
    if held == "result":
        return "feedback"
    if call:
        return "call"
    return "stop" if held == "stop" else "other"
