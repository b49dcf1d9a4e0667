"""Why a session is as it is, in words."""

from collections.abc import Iterator
from pathlib import Path

from gatewatch.model.session import Finding, Gate, Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural, short_count
from gatewatch.times import local_time, short_duration
from gatewatch.tui.gates.detail import gate_lines
from gatewatch.tui.grants import describe
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone, field, joined
from gatewatch.tui.wording import running_for, short_path, source_of, subagent_title

_TONES: dict[str, Tone] = {"stuck": "stuck", "attention": "attention", "hint": "muted"}
_CAUSES = {"cap": "the client's cap", "operator": "an operator"}


def brief(session: Session, gate: Gate | None, snapshot: Snapshot, home: Path) -> list[Paragraph]:
    """For the few lines under the table of a small screen."""
    source = source_of(gate.definition, home, session.project) if gate else ""
    process = session.process
    where = [f"From {source}" if source else short_path(session.project, home)]
    where += [f"pid {process.pid}", f"tmux {process.tmux}" if process.tmux else ""] if process and session.alive else []
    return [
        _headline(session, snapshot.time),
        *_right_now(session, snapshot),
        Hanging("", Span(" · ".join(filter(None, where)), "muted"), wrap=False),
    ]


def full(session: Session, gate: Gate | None, snapshot: Snapshot, home: Path, roomy: bool) -> list[Paragraph]:
    worst = session.findings[0] if session.findings else None
    diagnosis = [*_right_now(session, snapshot)]
    if gate and gate.message:
        diagnosis.append(field("Refusal", gate.message))
    if session.turn.retry_phrases:
        phrases = ", ".join(f"“{phrase}”" for phrase in session.turn.retry_phrases)
        diagnosis.append(field("Retries", [phrases, Span(f" (score {session.turn.retry_score})", "muted")]))
    if worst:
        diagnosis += _advice(worst, gate)
    sections: list[list[Paragraph]] = [
        [_headline(session, snapshot.time)],
        diagnosis,
        gate_lines(session, gate, home) if gate else [],
        *(_other_finding(session, finding) for finding in session.findings[1:]),
        [*_facts(session, home)],
    ]
    gap: list[Paragraph] = [""] if roomy else []
    return [line for section in sections if section for line in (*gap, *section)][len(gap) :]


def _headline(session: Session, now: float) -> Paragraph:
    finding = session.findings[0] if session.findings else None
    if session.state == "died":
        died = Span(f"Its process vanished in mid-turn; its last record is from {local_time(session.last_activity)}. ")
        return [died, finding.summary if finding else ""]
    if finding:
        return [Span(finding.summary, "strong"), f" {finding.explanation}"]
    if session.turn.ending == "operator":
        return "An operator ended the turn, so its gates never checked the work."
    quiet = now - session.last_activity
    last = f" Last active {short_duration(quiet)} ago." if session.last_activity and quiet >= 60 else ""
    return [f"{session.state.capitalize()}, with no findings.", Span(last, "muted")]


def _right_now(session: Session, snapshot: Snapshot) -> Iterator[Paragraph]:
    if not session.alive:
        return
    for grant in snapshot.grants:
        if grant.reaches(session.id):
            yield field("Grant", describe(grant, snapshot.time))
    for gate in session.gates:
        if seconds := running_for(gate, snapshot.time):
            yield field(
                "Running",
                Span(f"{gate.event} {gate.label} has not answered for {short_duration(seconds)}", "attention"),
            )


def _advice(finding: Finding, gate: Gate | None) -> list[Paragraph]:
    evidence = [line for line in finding.evidence if not (gate and gate.message and gate.message[:80] in line)]
    lines: list[Paragraph] = [field("" if index else "Evidence", line) for index, line in enumerate(evidence)]
    if finding.tokens:
        lines.append(field("Cost", f"{short_count(finding.tokens)} tokens since {local_time(finding.since)}"))
    lines.append(field("Next", finding.action))
    return [*lines, field("", Span(finding.command, "accent"))] if finding.command else lines


def _other_finding(session: Session, finding: Finding) -> list[Paragraph]:
    where = f" (subagent {subagent_title(session, finding.subagent)})" if finding.subagent else ""
    line = [Span(finding.kind, _TONES[finding.severity]), Span(f" {finding.summary}{where}")]
    if finding.severity == "hint":
        return [field("Hint", line)]
    return [field("Also", line), field("", finding.explanation), *_advice(finding, None)]


def _facts(session: Session, home: Path) -> Iterator[Paragraph]:
    turn, process = session.turn, session.process
    if turn.number:
        started = f"since {local_time(turn.started)}" if turn.started else ""
        yield field(
            "Turn",
            joined([str(turn.number), started, plural(turn.failures, "failure"), f"{short_count(turn.tokens)} tokens"]),
        )
    for ending in session.unchecked[-3:]:
        yield field("Unchecked", f"A turn was ended by {_CAUSES[ending.cause]} at {local_time(ending.time)}")
    if session.subagents:
        running = sum(subagent.state == "working" for subagent in session.subagents)
        yield field("Subagents", f"{len(session.subagents)}, {running} running")
    if process and session.alive:
        children = plural(len(process.children), "child", "children") if process.children else ""
        place = f"tmux {process.tmux}" if process.tmux else "headless" if process.headless else ""
        yield field("Process", joined([f"pid {process.pid}", place, children]))
    yield field("Project", short_path(session.project, home))
    yield field("Session", joined([session.id, f"{session.agent} {session.version}"]))
