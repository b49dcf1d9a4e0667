"""The findings about gates that send an agent back to work."""

from collections.abc import Iterator

from gatewatch.config.detection import DetectConfig
from gatewatch.detect.about_gates import finding_about
from gatewatch.detect.diagnosis import diagnose
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.tracker import Tracker
from gatewatch.hook_events import holds
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Cap
from gatewatch.text import plural


def storm_findings(thread: Tracker, evidence: list[Evidence], cap: Cap, config: DetectConfig) -> Iterator[Finding]:
    stops, since, tokens, blockers = _storm(thread, evidence)
    gates = [found.gate for found in blockers]
    if not gates or not (cap.hit or stops >= config.storm_stops):
        return
    diagnosed = diagnose(blockers[0], [])
    if cap.hit:
        summary = f"The client overrode {_names(gates)} after {plural(stops, 'blocked stop')}."
        explanation = "The turn looks finished, but its last stop was still refused, so the work was never checked."
        finding = finding_about("cap-hit", gates, summary, explanation, diagnosed)
        finding.action = "Check the work yourself, or fix the gate and resume the session."
    else:
        summary = f"{_names(gates)} {'has' if len(gates) == 1 else 'have'} blocked {stops:,} stops in a row."
        finding = finding_about("stop-storm", gates, summary, _outlook(thread, cap, stops), diagnosed)
    finding.since, finding.tokens, finding.count = since, tokens, stops
    yield finding


def _names(gates: list[Gate]) -> str:
    return " and ".join(gate.label for gate in gates[:2]) + (f" and {len(gates) - 2} more" if len(gates) > 2 else "")


def _storm(thread: Tracker, evidence: list[Evidence]) -> tuple[int, float, int, list[Evidence]]:
    """Length, start, tokens and gates of the run of blocked stops, less those that only expected gates blocked."""
    book, by_tally = thread.gates, {key: found for found in evidence for key in found.tallies}
    stops, blockers = 0, dict[str, Evidence]()
    since, at_start = book.storm_start
    for stop in reversed(book.storm if book.storm_turn == thread.at.turn else []):
        unexpected = {found.gate.key: found for key in stop.gates if not (found := by_tally[key]).gate.expected}
        if not unexpected:
            break
        stops, since, at_start = stops + 1, stop.time, stop.tokens
        blockers |= unexpected
    if stops and stops == len(book.storm):
        stops, (since, at_start) = book.storm_length, book.storm_start
    for found in evidence:
        gate = found.gate
        if found.extra_blocks and found.blocked_this_turn and holds(gate.event) == "stop" and not gate.expected:
            blockers[gate.key] = found
            stops, since = max(stops, gate.streak), since or gate.since
    tokens = thread.at.tokens - at_start if at_start else 0
    return stops, since, tokens, sorted(blockers.values(), key=lambda found: -found.gate.streak)


def _outlook(thread: Tracker, cap: Cap, stops: int) -> str:
    """The gate may pass at any stop, so nothing here says that the storm will go on."""
    if thread.turn.ending == "operator":
        return "The operator ended the turn, so its work is unchecked."
    if thread.turn.ending is not None:
        return "The turn ended before any stop passed, so its work is unchecked."
    if cap.limit is None:
        return "No cap on blocked stops is known to be in force."
    if thread.cap_outlasts_tools:
        return f"After {cap.limit} blocks, the client ends the turn unchecked."
    if cap.count < stops and (thread.gates.storm_start[0] >= thread.turn.started or cap.count + 1 < stops):
        return "The agent has run a tool between tries, which resets the cap on blocked stops."
    return f"After {cap.limit} blocks with no tool call between them, the client ends the turn unchecked."
