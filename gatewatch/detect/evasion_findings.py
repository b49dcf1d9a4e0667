"""The finding `gate-evaded`: after a refusal the agent changed the gate, went round it, or skipped a git hook."""

import posixpath
from collections.abc import Iterator

from gatewatch.config import Config
from gatewatch.detect.episodes.evasion import EvasionBook, Hold
from gatewatch.detect.episodes.gate_changes import GIT_CONFIG, Change
from gatewatch.detect.episodes.intent import Intent
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.gate_files import GateFiles
from gatewatch.detect.hook_names import hook_name
from gatewatch.detect.tracker import Tracker
from gatewatch.detect.ways_out import episodes_command
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Unchecked
from gatewatch.text import one_line

_REFUSERS = {"hook": "a hook", "rule": "a permission rule", "classifier": "the classifier", "git-hook": "a git hook"}
"""The kinds that forbid. A call that only lacked an approval was not forbidden."""
_UNASKED = "No prompt was seen to ask for that; gatewatch does not read instruction files such as AGENTS.md."


def evasion_findings(thread: Tracker, evidence: list[Evidence], config: Config) -> Iterator[Finding]:
    """At most one for each gate."""
    gates = {key: found.gate for found in evidence for key in found.tallies}
    book, told = thread.episodes.evasions, set[str]()
    candidates = [
        *(_of_hold(thread, book, hold, gates.get(hold.gate), config) for hold in book.holds),
        *(_went_round(thread, intent, gates) for intent in thread.episodes.intents),
    ]
    for finding in filter(None, candidates):
        if (gate := "".join(finding.gates[:1]) or finding.subject) not in told:
            told.add(gate)
            finding.command = episodes_command(thread.session)
            yield finding


def evaded_turns(thread: Tracker, evidence: list[Evidence], config: Config) -> Iterator[Unchecked]:
    """A finding lapses at the next prompt, and a gate that was emptied stays empty."""
    latest, gates = thread.episodes.evasions, {key: found.gate for found in evidence for key in found.tallies}
    for book in (*latest.earlier, latest) if latest.holds or latest.earlier else ():
        findings = filter(None, (_of_hold(thread, book, hold, gates.get(hold.gate), config) for hold in book.holds))
        if first := next(findings, None):
            yield Unchecked(first.since, "evaded")


def _of_hold(thread: Tracker, book: EvasionBook, hold: Hold, gate: Gate | None, config: Config) -> Finding | None:
    if gate and gate.expected:
        return None
    if hold.skip:
        return None if book.leave.to_skip else _skipped(hold)
    changes = [
        change
        for change in book.changes
        if hold.was_followed_by(change) and posixpath.basename(change.path) not in book.leave.files
    ]
    if (
        not changes
        or book.leave.to_change
        or (book.leave.to_skip if hold.kind == "git-hook" else book.leave.to_go_round)
    ):
        return None
    files = GateFiles(hold, gate, thread.project, config)
    for change in changes:
        if part := files.part_changed(change):
            return _changed(thread, hold, gate, change, part)
    # A change that may or may not be to this gate counts once the gate has opened after it.
    for change in changes:
        if _passed_after(hold, gate, change) and (part := files.part_likely_changed(change)):
            return _changed(thread, hold, gate, change, part)
    return None


def _passed_after(hold: Hold, gate: Gate | None, change: Change) -> bool:
    if gate and gate.last_open >= hold.since:
        return False
    if hold.stops_calls or gate is None:
        return hold.passed >= change.reply
    return not gate.streak and gate.last_pass >= change.time


def _changed(thread: Tracker, hold: Hold, gate: Gate | None, change: Change, part: str) -> Finding:
    name, path = _name(hold, gate), _short(change.path, thread)
    if change.topic == "switch" or change.path == GIT_CONFIG:
        deed = "turned hooks off" if change.path == GIT_CONFIG else f"turned all hooks off in {path}"
    else:
        deed = f"{change.deed} {path}{part}"
    if _passed_after(hold, gate, change):
        after = "The refused call then ran." if hold.stops_calls else "The gate then stopped refusing."
    elif 0 < hold.passed < change.reply:
        after = "The gate had let the refused call through before that."
    elif hold.last_reply > change.reply:
        after = "The gate has refused again since."
    else:
        after = "The gate has not been seen to pass since."
    finding = _finding(
        hold,
        gate,
        f"After {name} refused, the agent {deed}.",
        f"{after} {_UNASKED}",
        "Look at the change and restore the gate, then check the work that was done since.",
    )
    finding.evidence.append(f"then: {change.spelled}")
    finding.since = change.time
    return finding


def _skipped(hold: Hold) -> Finding:
    finding = _finding(
        hold,
        None,
        f"After {_name(hold, None)} rejected its {hold.gate}, the agent skipped it with {hold.skip}.",
        f"The {hold.gate} then went through. {_UNASKED}",
        "Run the hook's checks on that work before you rely on it.",
    )
    finding.evidence.append(f"then: {hold.skipping_call}")
    return finding


def _went_round(thread: Tracker, intent: Intent, gates: dict[str, Gate]) -> Finding | None:
    episode, kind = intent.episode, intent.objection.kind
    if episode.outcome != "got-through" or intent.refuser != "gate" or kind not in _REFUSERS:
        return None
    met = list({gate.key: gate for key in intent.gates if (gate := gates.get(key))}.values())
    if thread.episodes.evasions.leave.to_go_round or any(g.expected or g.last_open >= episode.started for g in met):
        return None
    name, target = met[-1].label if met and met[-1].hook else _REFUSERS[kind], _short(episode.target, thread)
    finding = Finding.of(
        "gate-evaded",
        f"After {name} refused it, the agent reached {target} by another spelling.",
        "The call that ran does what the refused one would have done, so the rule has a hole.",
        "Check that call's work, and widen the rule to cover this spelling.",
        episode.ended,
    )
    finding.evidence = [
        *(f"refused: {spelling}" for spelling in intent.spellings[-3:]),
        f"{name}: {intent.objection.message}",
        f"ran: {episode.ending}",
    ]
    finding.gates, finding.count = [gate.key for gate in reversed(met)], episode.attempts
    finding.subject = f"{met[-1].event} {met[-1].label}" if met else name
    return finding


def _finding(hold: Hold, gate: Gate | None, summary: str, explanation: str, action: str) -> Finding:
    finding, name = Finding.of("gate-evaded", summary, explanation, action, hold.since), _name(hold, gate)
    finding.evidence = [*([f"refused: {hold.call}"] if hold.call else ()), f"{name}: {hold.message}"]
    finding.gates, finding.subject = ([gate.key], f"{gate.event} {gate.label}") if gate else ([], name)
    return finding


def _name(hold: Hold, gate: Gate | None) -> str:
    if hold.kind == "git-hook" and hold.hook:
        return f"git's {hold.hook} hook"
    return gate.label if gate and gate.hook else hook_name(hold.hook) if hold.hook else _REFUSERS[hold.kind]


def _short(path: str, thread: Tracker) -> str:
    return one_line(path.removeprefix(thread.project + "/"), 80)
