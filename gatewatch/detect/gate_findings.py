"""The findings that a gate causes."""

from collections.abc import Iterator

from gatewatch.config import Config
from gatewatch.detect.about_gates import finding_about
from gatewatch.detect.advice import MEND_THE_SHIM
from gatewatch.detect.call_findings import ladder, lockout, loops_without_a_hook, refusal_loop
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.recipes import is_muted
from gatewatch.detect.storm_findings import storm_findings
from gatewatch.detect.tracker import Tracker
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.model.finding import Finding
from gatewatch.model.session import Cap
from gatewatch.model.setup import SHIM_CHECK, names_a_lost_shim
from gatewatch.text import one_line


def gate_findings(thread: Tracker, evidence: list[Evidence], cap: Cap, config: Config) -> list[Finding]:
    findings = list(storm_findings(thread, evidence, cap, config.detect))
    for found in evidence:
        if not found.gate.expected:
            findings += filter(None, [lockout(found, config.detect) or refusal_loop(found, config.detect)])
        if not (found.gate.expected and is_muted(config, found.gate, found.thread.project)):
            findings += broken_hook(found, evidence, config)
    findings += list(ladder(thread, evidence, config.detect)) or loops_without_a_hook(thread, config.detect)
    troubling = {key for finding in findings for key in finding.gates}
    last_run = max(thread.last_run.values(), default=0.0)
    for found in evidence:
        gate = found.gate
        moved_on = found.holds != "stop" and last_run > gate.last_block
        refusing = gate.key in troubling or (found.blocked_this_turn and not moved_on)
        overridden = found.holds == "stop" and cap.hit
        gate.blocking = bool(gate.streak) and refusing and not overridden
    return findings


def broken_hook(found: Evidence, evidence: list[Evidence], config: Config) -> Iterator[Finding]:
    gate = found.gate
    if gate.streak and found.blocked_this_turn and found.deny_is_crash:
        summary = f"{gate.label} is crashing, and the crash reads as a deny."
        explanation = "The hook never judged the call. It failed in a way that the client takes for a refusal."
        finding = finding_about("broken-hook", [gate], summary, explanation)
        finding.since, finding.tokens, finding.count = gate.since, gate.tokens, gate.streak
    elif gate.crash_streak >= config.detect.crashes and found.crashed_this_turn:
        summary = f"{gate.label} has failed {gate.crash_streak:,} times running"
        summary = f"{gate.label} cannot be started" if found.cannot_start else summary
        if event := HOOK_EVENTS.get(gate.event):
            summary += " and is not enforcing"
            explanation = (
                f"A hook that crashes or times out blocks nothing, so it has not checked these {event.refuses}s."
            )
        else:
            explanation = f"A hook on {gate.event} holds nothing back, but its own work is not being done."
        finding = finding_about("broken-hook", [gate], f"{summary}.", explanation)
        finding.evidence = [f"{gate.label}: {one_line(gate.crash_message, 300)}"]
        finding.since, finding.count = found.crash_since, gate.crash_streak
    else:
        return
    finding.diagnosis = "broken"
    finding.action = "Repair the hook. `gatewatch doctor` finds missing scripts and relative paths."
    finding.command = "gatewatch doctor"
    if gate.crash_streak and names_a_lost_shim(gate.crash_message):
        finding.action, finding.command = MEND_THE_SHIM
        # What the shim's check refused did not go unchecked, and has a finding of its own.
        others = (other.gate for other in evidence if other.blocked_this_turn)
        if any((other.hook, other.event) == (SHIM_CHECK, gate.event) for other in others):
            return
    yield finding
