"""Joins what transcripts, hook logs and settings know of each gate."""

from collections.abc import Iterable
from itertools import pairwise
from zlib import crc32

from gatewatch.config import Config
from gatewatch.detect.attribution import definitions_logged, definitions_named, only_possible
from gatewatch.detect.labels import hook_label
from gatewatch.detect.log_tally import BLOCKING_EVENTS, LogFacts, LoggedBlock, LogTally
from gatewatch.detect.tally import Tally
from gatewatch.detect.tracker import Tracker
from gatewatch.masking import mask
from gatewatch.model.session import Attribution, Gate, RunningHook
from gatewatch.model.setup import HookDef
from gatewatch.text import one_line

Inferred = dict[tuple[str | None, str], str]
"""The hook that an unnamed gate's latest block has already been laid to, by subagent and gate key."""

_ONE_TRY = 0.05
"""Logged blocks this close together are parallel calls."""
_DEFAULT_TIMEOUT = 600.0


class Evidence:
    """One gate, and the records that are about it."""

    def __init__(self, gate: Gate, thread: Tracker) -> None:
        self.gate, self.thread = gate, thread
        self.tallies: dict[str, Tally] = {}
        self.logs: list[LogTally] = []
        self.extra_blocks: list[LoggedBlock] = []
        self.blocked_this_turn = False
        self.crashed_this_turn = False
        self.deny_is_crash = False
        self.crash_since = 0.0


class GateJoin:
    def __init__(
        self, threads: dict[str | None, Tracker], hooks: tuple[HookDef, ...], inferred: Inferred, config: Config
    ) -> None:
        self._threads, self._hooks, self._inferred, self._config = threads, hooks, inferred, config
        self._found: dict[tuple[str | None, str, object], Evidence] = {}
        self._by_log_name: dict[tuple[str, str | None, str, str], Evidence] = {}

    def join(self, facts: LogFacts, now: float, alive: bool) -> list[Evidence]:
        for subagent, thread in self._threads.items():
            for key, tally in thread.gates.tallies.items():
                self._add_tally(subagent, key, tally, facts)
        for log in facts.tallies:
            self._logged(log.source, log.subagent, log.event, log.hook, log.plugin_root).logs.append(log)
        for block in facts.extra_blocks:
            self._logged(block.source, block.subagent, block.event, block.hook, "").extra_blocks.append(block)
        for hook in self._hooks if alive else ():
            if hook.event in BLOCKING_EVENTS:
                self._evidence(None, hook.event, mask(hook.command), "named", hook)
        for evidence in self._found.values():
            _count_blocks(evidence)
            _count_crashes(evidence)
            _count_calls(evidence, now, alive)
        return sorted(self._found.values(), key=lambda found: (-found.gate.streak, -found.gate.blocks))

    def _add_tally(self, subagent: str | None, key: str, tally: Tally, facts: LogFacts) -> None:
        hook, names = tally.hook, facts.names.get((subagent, key), [])
        attribution: Attribution = "named"
        roots = {(log.source, log.hook): log.plugin_root for log in facts.tallies if log.max_streak}
        logged = [(name, self._logged_definition(tally.event, name, roots.get((log, name), ""))) for log, name in names]
        named = definitions_named(self._hooks, tally.event, hook) if hook else []
        definition = named[0] if len(named) == 1 else None
        if definition is None and logged:
            # A reason that starts `[word]: ` reads like a name, so a log that knows a configured hook is believed.
            name, definition = next((pair for pair in reversed(logged) if pair[1]), logged[-1])
            if hook is None or (definition and not named):
                hook, attribution = name, "logged"
        if hook is None:
            hook, definition = self._infer(tally, self._inferred.get((subagent, key)), facts)
            attribution = "inferred" if hook else "unknown"
        evidence = self._evidence(subagent, tally.event, hook, attribution, definition, key)
        evidence.tallies[key] = tally
        for log, name in names:
            for logged_subagent in (subagent, None):  # Not every log says which subagent called.
                self._by_log_name.setdefault((log, logged_subagent, tally.event, name), evidence)

    def _infer(self, tally: Tally, earlier: str | None, facts: LogFacts) -> tuple[str | None, HookDef | None]:
        """What was inferred when the block was new stands, so that editing settings never shifts it to another hook."""
        if earlier:
            named = definitions_named(self._hooks, tally.event, earlier)
            return earlier, named[0] if len(named) == 1 else None
        cleared = [
            self._logged_definition(log.event, log.hook, log.plugin_root)
            for log in facts.tallies
            if log.first_call <= tally.last_block and log.passes and not (log.max_streak or log.crashes)
        ]
        suspects = [hook for hook in self._hooks if hook not in cleared]
        definition = only_possible(suspects, tally.event, tally.tools or tally.crash_tools)
        return mask(definition.command) if definition else None, definition

    def _logged(self, source: str, subagent: str | None, event: str, name: str, plugin_root: str) -> Evidence:
        definition = self._logged_definition(event, name, plugin_root)
        known = self._by_log_name.get((source, subagent, event, name))
        if known and (definition is None or known.gate.definition in (None, definition)):
            return known
        return self._evidence(subagent if subagent in self._threads else None, event, name, "logged", definition)

    def _logged_definition(self, event: str, name: str, plugin_root: str) -> HookDef | None:
        found = definitions_logged(self._hooks, event, name, plugin_root)
        return found[0] if len(found) == 1 else None

    def _evidence(
        self,
        subagent: str | None,
        event: str,
        hook: str | None,
        attribution: Attribution,
        definition: HookDef | None,
        unnamed_key: str = "",
    ) -> Evidence:
        identity = (definition.command, definition.plugin_root) if definition else hook or unnamed_key
        if known := self._found.get((subagent, event, identity)):
            # A gate is no surer than the least sure of its blocks.
            if attribution == "inferred":
                known.gate.attribution = attribution
            return known
        rules = self._config.gate_rules(hook, *((definition.command, definition.resolved) if definition else ()))
        label = next((rule.label for rule in rules if rule.label), "")
        if not label and hook:
            label = hook_label(mask(definition.command) if definition else hook)
        key = f"{event}-{crc32(repr((subagent, identity)).encode()):08x}"
        expected = any(rule.expected for rule in rules)
        gate = Gate(key, event, hook, label, attribution, subagent, definition, expected)
        self._found[subagent, event, identity] = evidence = Evidence(gate, self._threads[subagent])
        return evidence


def _latest(times: Iterable[dict[str, float]], tools: list[str]) -> float:
    """A call of another tool ends no streak."""
    return max(
        (t for by_tool in times for tool, t in by_tool.items() if not (tool and tools) or tool in tools), default=0
    )


def _count_blocks(evidence: Evidence) -> None:
    gate, thread, tallies, extra = evidence.gate, evidence.thread, evidence.tallies.values(), evidence.extra_blocks
    gate.blocks = sum(tally.blocks for tally in tallies) + len(extra)
    gate.last_block = max([0.0, *(tally.last_block for tally in tallies), *(block.time for block in extra[-1:])])
    holding = [tally for tally in tallies if tally.streak]
    ended = max((tally.streak_ended for tally in tallies), default=0.0)
    extra = [block for block in extra if block.time > ended]
    tools = [*(tool for tally in holding or tallies for tool in tally.tools), *(block.tool for block in extra)]
    gate.tools = list(dict.fromkeys(filter(None, tools)))
    passed = _latest((log.passed for log in evidence.logs), gate.tools)
    gate.last_bypass = _latest((log.bypassed for log in evidence.logs), gate.tools)
    # In a transcript a bypass looks like a pass. Whatever logs bypasses logs the real passes too.
    gate.last_pass = passed if gate.last_bypass else max([passed, *(tally.last_pass for tally in tallies)])
    opened = max(passed, gate.last_bypass)
    extra = [block for block in extra if block.time > opened and thread.last_run.get(block.tool, 0) < block.time]
    _count_streak(gate, holding, extra, opened, thread.at.tokens)
    gate.max_streak = max([gate.streak, *(tally.max_streak for tally in tallies)])
    if evidence.extra_blocks:
        gate.max_streak = min(gate.blocks, max([gate.max_streak, *(log.max_streak for log in evidence.logs)]))
    latest = max(tallies, key=lambda tally: tally.last_block, default=None)
    gate.message = latest.message if latest else next((log.message for log in evidence.logs if log.message), "")
    gate.label = gate.label or f'"{one_line(gate.message or (latest.crash_message if latest else ""), 38)}"'
    evidence.deny_is_crash = latest is not None and latest.deny_is_crash
    evidence.blocked_this_turn = any(tally.block_turn == thread.at.turn for tally in holding) or any(
        block.time >= thread.turn.started for block in extra
    )


def _count_streak(gate: Gate, holding: list[Tally], extra: list[LoggedBlock], opened: float, tokens: int) -> None:
    """`opened` is when a log last saw the gate let a call through."""
    starts, replies = [block.time for block in extra[:1]], set[int]()
    for tally in holding:
        recent = [(time, reply) for time, reply in tally.recent if time > opened]
        whole = len(recent) == len(tally.recent)
        gate.streak += tally.streak if whole else len(recent)
        gate.tries += tally.tries - len({reply for _, reply in recent}) if whole else 0
        replies.update(reply for _, reply in recent)
        starts += [tally.since] if whole else [time for time, _ in recent[:1]]
        gate.tokens = max(gate.tokens, tokens - tally.tokens_at_start if whole else 0)
    gate.streak += len(extra)
    times = [0.0, *(block.time for block in extra)]
    gate.tries += len(replies) + sum(later - earlier > _ONE_TRY for earlier, later in pairwise(times))
    gate.since = min(starts, default=0.0)


def _count_crashes(evidence: Evidence) -> None:
    gate, thread, tallies = evidence.gate, evidence.thread, evidence.tallies.values()
    gate.crashes = max([sum(tally.crashes for tally in tallies), *(log.crashes for log in evidence.logs)])
    answered = max((log.last_answer for log in evidence.logs), default=0.0)
    witnesses: list[Tally | LogTally] = [*tallies, *evidence.logs]
    crashing = [seen for seen in witnesses if seen.crash_streak and seen.last_crash > answered]
    # A hook that crashed and blocked, as `onFailure` makes it, is still enforcing.
    crashing = [seen for seen in crashing if seen.last_crash > gate.last_block]
    if crashing:
        gate.crash_streak = max(seen.crash_streak for seen in crashing)
        evidence.crash_since = min(seen.crash_since for seen in crashing)
        evidence.crashed_this_turn = any(
            seen.crash_turn == thread.at.turn if isinstance(seen, Tally) else seen.last_crash >= thread.turn.started
            for seen in crashing
        )
    gate.crash_message = next((seen.crash_message for seen in witnesses if seen.crash_message), "")


def _count_calls(evidence: Evidence, now: float, alive: bool) -> None:
    if not evidence.logs:
        return
    gate = evidence.gate
    fullest = max(evidence.logs, key=lambda log: (log.passes, log.timed))
    logs = [log for log in evidence.logs if log.source == fullest.source]
    gate.passes = sum(log.passes for log in logs)
    if timed := sum(log.timed for log in logs):
        gate.mean_seconds = sum(log.seconds for log in logs) / timed
        gate.max_seconds = max(log.max_seconds for log in logs)
    timeout = (gate.definition and gate.definition.timeout) or _DEFAULT_TIMEOUT
    running = [(since, pid) for log in evidence.logs for pid, since in log.running.items()] if alive else []
    gate.running = [RunningHook(since, pid or None) for since, pid in running if now - since < timeout + 5]
