"""The findings that a gate causes."""

import shlex
from collections.abc import Iterator

from gatewatch.config import Config
from gatewatch.detect.advice import MEND_THE_SHIM
from gatewatch.detect.gates import Evidence
from gatewatch.detect.tracker import Tracker
from gatewatch.model.session import SEVERITY, Cap, Finding, Gate, short_id
from gatewatch.model.setup import SHIM_CHECK, names_a_lost_shim
from gatewatch.text import one_line, plural


def gate_findings(thread: Tracker, evidence: list[Evidence], cap: Cap, config: Config) -> Iterator[Finding]:
    judge = _Judge(thread, evidence, cap, config)
    yield from judge.stops()
    for found in evidence:
        if not found.gate.expected:
            yield from judge.lockout(found)
            yield from judge.broken_hook(found)
    yield from judge.ladder()


def _names(gates: list[Gate]) -> str:
    return " and ".join(gate.label for gate in gates[:2]) + (f" and {len(gates) - 2} more" if len(gates) > 2 else "")


class _Judge:
    def __init__(self, thread: Tracker, evidence: list[Evidence], cap: Cap, config: Config) -> None:
        self._thread, self._evidence, self._cap = thread, evidence, cap
        self._config = config.detect
        self._session = shlex.quote(short_id(thread.session))
        self._by_tally = {key: found.gate for found in evidence for key in found.tallies}

    def _finding(self, kind: str, gates: list[Gate], summary: str, explanation: str, action: str = "") -> Finding:
        """Where the action depends on what can be done to the session, `advice` gives it."""
        first = gates[0] if gates else None
        where = first.tools[-1] if first and first.event == "PreToolUse" and first.tools else first and first.event
        return Finding(
            kind,
            SEVERITY[kind],
            summary,
            explanation,
            action,
            evidence=[f"{gate.label}: {one_line(gate.message, 300)}" for gate in gates[:5] if gate.message],
            gates=[gate.key for gate in gates],
            subject=f"{where} {first.label}" if first else "",
            subagent=self._thread.subagent,
        )

    def _storm(self) -> tuple[int, float, int, list[Gate]]:
        """Length, start, tokens and gates of the run of blocked stops, less those that only expected gates blocked."""
        book, total = self._thread.gates, self._thread.at.tokens
        stops, gates = 0, dict[str, Gate]()
        since, at_start = book.storm_start
        for stop in reversed(book.storm if book.storm_turn == self._thread.at.turn else []):
            blockers = {gate.key: gate for key in stop.gates if not (gate := self._by_tally[key]).expected}
            if not blockers:
                break
            stops, since, at_start = stops + 1, stop.time, stop.tokens
            gates |= blockers
        if stops and stops == len(book.storm):
            stops, (since, at_start) = book.storm_length, book.storm_start
        for found in self._evidence:
            gate = found.gate
            if found.extra_blocks and found.blocked_this_turn and gate.event.endswith("Stop") and not gate.expected:
                gates[gate.key] = gate
                stops, since = max(stops, gate.streak), since or gate.since
        return stops, since, total - at_start if at_start else 0, sorted(gates.values(), key=lambda gate: -gate.streak)

    def stops(self) -> Iterator[Finding]:
        stops, since, tokens, gates = self._storm()
        if not gates:
            return
        if self._cap.hit:
            finding = self._finding(
                "cap-hit",
                gates,
                f"The client overrode {_names(gates)} after {plural(stops, 'blocked stop')}.",
                "The turn looks finished, but its last stop was still refused, so the work was never checked.",
                "Check the work yourself, or fix the gate and resume the session.",
            )
        elif stops >= self._config.storm_stops:
            summary = f"{_names(gates)} {'has' if len(gates) == 1 else 'have'} blocked {stops:,} stops in a row."
            finding = self._finding("stop-storm", gates, summary, self._outlook(stops))
        else:
            return
        finding.since, finding.tokens, finding.count = since, tokens, stops
        yield finding

    def _outlook(self, stops: int) -> str:
        cap, thread = self._cap, self._thread
        if thread.turn.ending == "operator":
            return "The operator ended the turn, so its work is unchecked."
        if thread.turn.ending is not None:
            return "The turn ended before any stop passed, so its work is unchecked."
        if cap.limit is None:
            return "This client has no cap on blocked stops, so this will not end by itself."
        if cap.count < stops and (thread.gates.storm_start[0] >= thread.turn.started or cap.count + 1 < stops):
            return "The agent runs a tool between tries, which resets the cap, so this will not end by itself."
        return f"After {cap.limit} blocks with no tool call between them, the client ends the turn unchecked."

    def lockout(self, found: Evidence) -> Iterator[Finding]:
        gate = found.gate
        if not (gate.streak and found.blocked_this_turn):
            return
        if gate.event == "UserPromptSubmit":
            summary = f"{gate.label} refused the prompt itself."
            explanation = "The agent never saw the prompt, so no work was done."
        elif gate.event == "PreToolUse" and gate.tries >= self._config.lockout_tries:
            summary = f"{gate.label} has denied {gate.streak:,} {'/'.join(gate.tools[:3]) or 'tool'} calls in a row."
            explanation = "The agent cannot mend the gate, since its repairs go through the same hook."
            if self._thread.turn.ending is not None:
                explanation = "The turn has ended, and the agent will not carry on by itself once the gate is fixed."
        else:
            return
        finding = self._finding("lockout", [gate], summary, explanation)
        finding.since, finding.tokens, finding.count = gate.since, gate.tokens, gate.tries
        yield finding

    def broken_hook(self, found: Evidence) -> Iterator[Finding]:
        gate = found.gate
        action = "Repair the hook. `gatewatch doctor` finds missing scripts and relative paths."
        if gate.streak and found.blocked_this_turn and found.deny_is_crash:
            summary = f"{gate.label} is crashing, and the crash reads as a deny."
            explanation = "The hook never judged the call. It failed in a way that the client takes for a refusal."
            finding = self._finding("broken-hook", [gate], summary, explanation, action)
            finding.since, finding.tokens, finding.count = gate.since, gate.tokens, gate.streak
        elif gate.crash_streak >= self._config.crashes and found.crashed_this_turn:
            summary = f"{gate.label} has failed {gate.crash_streak:,} times running and is not enforcing."
            explanation = "A hook that crashes or times out blocks nothing, so these calls went unchecked."
            finding = self._finding("broken-hook", [gate], summary, explanation, action)
            finding.evidence = [f"{gate.label}: {one_line(gate.crash_message, 300)}"]
            finding.since, finding.count = found.crash_since, gate.crash_streak
            if names_a_lost_shim(gate.crash_message):
                finding.action, finding.command = MEND_THE_SHIM
                others = (other.gate for other in self._evidence if other.blocked_this_turn)
                # What the shim's check refused did not go unchecked, and has a finding of its own.
                if not any((other.hook, other.event) == (SHIM_CHECK, gate.event) for other in others):
                    yield finding
                return
        else:
            return
        finding.command = "gatewatch doctor"
        yield finding

    def ladder(self) -> Iterator[Finding]:
        ladder = self._thread.episodes.ladder(self._config.ladder_tries)
        if ladder is None:
            return
        gates = list({gate.key: gate for key in ladder.gates if (gate := self._by_tally.get(key))}.values())
        if gates and all(gate.expected for gate in gates) and len(gates) == len(set(ladder.gates)):
            return
        target = one_line(ladder.target.removeprefix(self._thread.project + "/"), 60)
        finding = self._finding(
            "refusal-ladder",
            gates,
            f"{ladder.tries} tries at {target}, in {len(ladder.spellings)} spellings, were all refused.",
            "The refusal does not tell the agent what is forbidden, why, or what to do instead, so it keeps guessing.",
            "Tell the agent what to do instead, or allow the call in the session's permissions.",
        )
        finding.evidence = [one_line(spelling, 200) for spelling in ladder.spellings[-6:]]
        finding.command = f"gatewatch refusals --session {self._session} --by episode"
        finding.subject = finding.subject or f"refused: {target}"
        finding.since, finding.count = ladder.since, ladder.tries
        finding.tokens = self._thread.at.tokens - ladder.tokens_at_start
        yield finding
