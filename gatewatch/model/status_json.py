"""A session as `status --json` prints it. Scripts depend on these keys."""

from typing import Any

from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Cap, Question, Session, Subagent, Turn
from gatewatch.times import iso

Json = dict[str, Any]


def session_json(session: Session) -> Json:
    process = session.process
    return {
        "id": session.id,
        "agent": session.agent,
        "host": session.host,
        "container": session.container or None,
        "out_of_sight": session.out_of_sight or None,
        "inferred": session.inferred,
        "project": session.project,
        "name": session.name or None,
        "task": session.task or None,
        "repository": session.repository or None,
        "branch": session.branch or None,
        "state": session.state,
        "stuck": session.stuck,
        "gave_up": session.gave_up,
        "pid": process and process.pid,
        "process": process
        and {
            "cpu_percent": process.cpu,
            "memory_bytes": process.memory,
            "shared": process.shared,
            "tmux": process.tmux or None,
            "children": [{"pid": c.pid, "command": c.command, "cpu_percent": c.cpu} for c in process.children],
        },
        "version": session.version or None,
        "started": iso(session.started),
        "last_activity": iso(session.last_activity),
        "tokens": session.tokens,
        "transcript": session.files.get(""),
        "gates": [_gate(gate) for gate in session.gates],
        "cap": _cap(session.cap),
        "turn": _turn(session.turn),
        "findings": [_finding(finding) for finding in session.findings],
        "subagents": [_subagent(subagent) for subagent in session.subagents],
        "unchecked": [{"time": iso(mark.time), "cause": mark.cause} for mark in session.unchecked],
        "offers": dict(session.offers),
        "question": _question(session.questions[0]) if session.questions else None,
        "questions": [_question(question) for question in session.questions],
    }


def _gate(gate: Gate) -> Json:
    definition = gate.definition
    return {
        "key": gate.key,
        "event": gate.event,
        "hook": gate.hook,
        "label": gate.label,
        "attribution": gate.attribution,
        "subagent": gate.subagent,
        "source": definition and definition.source,
        "scope": definition and definition.scope,
        "expected": gate.expected,
        "recipe": gate.recipe or None,
        "progress": gate.progress or None,
        "blocks": gate.blocks,
        "streak": gate.streak,
        "blocking": gate.blocking,
        "max_streak": gate.max_streak,
        "since": iso(gate.since),
        "tokens": gate.tokens,
        "message": gate.message or None,
        "crashes": gate.crashes,
        "passes": gate.passes,
        "mean_seconds": gate.mean_seconds,
        "running": [{"pid": call.pid, "since": iso(call.since)} for call in gate.running],
    }


def _question(question: Question) -> Json:
    return {
        "id": question.id,
        "kind": question.kind,
        "tool": question.tool,
        "input": question.input,
        "choices": question.choices,
        "words": question.words,
        "notes": question.notes,
        "why_not_allow": question.why_not_allow or None,
    }


def _cap(cap: Cap) -> Json:
    return {"count": cap.count, "limit": cap.limit, "hit": cap.hit}


def _turn(turn: Turn) -> Json:
    return {
        "failures": turn.failures,
        "retry_score": turn.retry_score,
        "retry_phrases": turn.retry_phrases,
        "started": iso(turn.started),
        "tokens": turn.tokens,
        "ending": turn.ending,
    }


def _finding(finding: Finding) -> Json:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "diagnosis": finding.diagnosis,
        "summary": finding.summary,
        "explanation": finding.explanation,
        "evidence": finding.evidence,
        "action": finding.action,
        "command": finding.command or None,
        "since": iso(finding.since),
        "tokens": finding.tokens,
        "count": finding.count,
        "gates": finding.gates,
        "subagent": finding.subagent,
    }


def _subagent(subagent: Subagent) -> Json:
    return {
        "id": subagent.id,
        "title": subagent.title,
        "state": subagent.state,
        "cap": _cap(subagent.cap),
        "turn": _turn(subagent.turn),
        "findings": [_finding(finding) for finding in subagent.findings],
    }
