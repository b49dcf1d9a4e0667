"""The findings that a gate causes."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from gatewatch.config import Config
from gatewatch.detect.attribution import definitions_named
from gatewatch.detect.gates import Evidence
from gatewatch.detect.tracker import Tracker
from gatewatch.model.process import Process
from gatewatch.model.session import SEVERITY, Cap, Finding, Gate, short_id
from gatewatch.model.setup import SHIM_CHECK, Setup, names_a_lost_shim
from gatewatch.text import one_line, plural

_UNTRACED = "This hook cannot be traced to a file of yours and may be an organisation's, so gatewatch does not open it."
_MEND_THE_SHIM = (
    "Install the shim again. If the session runs in a container, mount the shim's folder there, at the same path."
)


class Reach(NamedTuple):
    """What the operator can do to this session."""

    shim: bool
    process: Process | None
    alive: bool
    gates: list[Gate]
    """All the session's, its subagents' too."""
    setup: Setup


def gate_findings(
    thread: Tracker, evidence: list[Evidence], cap: Cap, config: Config, reach: Reach
) -> Iterator[Finding]:
    judge = _Judge(thread, evidence, cap, config, reach)
    yield from judge.stops()
    for found in evidence:
        if not found.gate.expected:
            yield from judge.lockout(found)
            yield from judge.broken_hook(found)
    yield from judge.ladder()


def _names(gates: list[Gate]) -> str:
    return " and ".join(gate.label for gate in gates[:2]) + (f" and {len(gates) - 2} more" if len(gates) > 2 else "")


class _Judge:
    def __init__(self, thread: Tracker, evidence: list[Evidence], cap: Cap, config: Config, reach: Reach) -> None:
        self._thread, self._evidence, self._cap, self._reach = thread, evidence, cap, reach
        self._config, self._gate_rules = config.detect, config.gate_rules
        self._session = shlex.quote(short_id(thread.session))
        self._by_tally = {key: found.gate for found in evidence for key in found.tallies}

    def _finding(self, kind: str, gates: list[Gate], summary: str, explanation: str, action: str) -> Finding:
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

    def _release(self, finding: Finding, gate: Gate) -> Finding:
        """Add the next step, which depends on whether this gate can be opened at all."""
        reach, definition = self._reach, gate.definition
        has_token = any(rule.token for rule in self._gate_rules(gate.hook, definition.resolved if definition else None))
        if gate.hook == SHIM_CHECK:
            finding.explanation = "gatewatch's shim cannot run here, so no shell hook can, and its check refuses."
            finding.action, finding.command = _MEND_THE_SHIM, "gatewatch install"
        elif definition and definition.scope == "managed":
            finding.action = "This hook is managed policy, which is never bypassed. Ask whoever sets that policy."
        elif not reach.alive:
            finding.action = "Fix the gate, then resume the session."
            finding.command = f"gatewatch resume {self._session}"
        elif gate.hook == "/goal":
            finding.action = "This is the session's own goal. Type `/goal clear` in the client to drop it."
        elif reach.shim and definition is None:
            finding.action, finding.command = self._untraced(gate)
        elif definition and (reach.shim or has_token):
            finding.command = f"gatewatch bypass {self._session} --gate {self._selector(gate)}"
        elif reach.process and reach.process.headless and not reach.process.shared:
            finding.action = "Fix the hook's script, which takes effect at its next run, or interrupt the session."
            finding.command = f"gatewatch interrupt {self._session}"
        else:
            finding.action = "Fix the hook's script, which takes effect at its next run, or press Esc in the client."
        if has_token and reach.alive and not (definition or reach.shim):
            finding.action = f"{_UNTRACED} {finding.action}"
        return finding

    def _untraced(self, gate: Gate) -> tuple[str, str]:
        """The action and the command for a gate with no definition."""
        reach = self._reach
        if gate.hook:
            suspects = definitions_named(reach.setup.hooks, gate.event, gate.hook)
        else:
            suspects = [hook for hook in reach.setup.hooks if hook.event == gate.event and not hook.skipped]
        logged = {other.definition.identity for other in reach.gates if other.definition and other.passes is not None}
        unlogged = [hook for hook in suspects if hook.identity not in logged]
        if any(hook.form == "shell" for hook in unlogged) and (gate.hook is None or len(suspects) > 1):
            lack = "Several hooks have this name." if gate.hook else "Nothing names this hook."
            return f"{lack} With the shim installed, its next call shows which it is.", "gatewatch install"
        if gate.hook is None and unlogged:
            return "No log can name this hook. If you know which it is, give it to `bypass` with --gate.", ""
        unseen = f" gatewatch cannot see {reach.setup.unseen[0]}." if reach.setup.unseen else ""
        return f"{_UNTRACED}{unseen} Mend it where it is defined, or interrupt the session.", ""

    def _selector(self, gate: Gate) -> str:
        """Its label, if that is plain and no other gate of the session answers to it."""
        unique = sum(other.label.casefold() == gate.label.casefold() for other in self._reach.gates) == 1
        return gate.label if unique and re.fullmatch(r"\w[\w.-]*", gate.label, re.ASCII) else gate.key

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
            action = "Fix what the hook asks for, bypass it, or end the turn."
            finding = self._release(self._finding("stop-storm", gates, summary, self._outlook(stops), action), gates[0])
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
        action = "Fix the hook or what it depends on, from outside the session, or bypass it."
        finding = self._release(self._finding("lockout", [gate], summary, explanation, action), gate)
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
                finding.action, finding.command = _MEND_THE_SHIM, "gatewatch install"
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
