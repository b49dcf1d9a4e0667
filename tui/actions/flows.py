"""From a key to a confirm dialog: each flow asks what it must, fixes its target, and makes a request."""

from collections.abc import Sequence

from gatewatch.control.requests import Bypass, Kill, KillHook, Note, Request, Revoke
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.session import Session, short_id
from gatewatch.model.snapshot import Incident
from gatewatch.model.supervisors import Supervisor
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.banners import live_gates
from gatewatch.tui.grants import describe
from gatewatch.tui.spans import Line, Span, joined
from gatewatch.tui.supervisors.actions import restart as restart_named
from gatewatch.tui.view import View

Members = Sequence[tuple[Session, Gate]]
Targets = list[tuple[str, str]]


def _gate_line(gate: Gate, *before: str) -> Line:
    subagent = f"subagent {short_id(gate.subagent)}" if gate.subagent else ""
    return joined([*before, f"{gate.event} {gate.label}", f"streak {gate.streak}", subagent])


def _seems_to_guard(session: Session, key: str) -> bool:
    """A gate that refuses a call and raises no finding is at its ordinary work."""
    gate, findings = session.gate(key), [finding for finding in session.findings if key in finding.gates]
    guards = any(each.diagnosis == "guarding" or (each.harmful and not each.diagnosis) for each in findings)
    return gate is not None and gate.can("bypass-call") and (guards or not findings)


def _bypass(view: View, targets: Targets) -> None:
    snapshot = view.dashboard.snapshot
    narrow = any(_seems_to_guard(session, key) for id_, key in targets if (session := snapshot.session(id_)))
    view.act(Bypass(targets, only_call=narrow))


def bypass_gate(view: View, session: Session, gates: Sequence[Gate]) -> None:
    options = [(_gate_line(gate), [(session.id, gate.key)]) for gate in gates]
    view.choose("Bypass which gate?", options, lambda targets: _bypass(view, targets))


def bypass_somewhere(view: View, members: Members) -> None:
    options = [(_gate_line(gate, session.title), [(session.id, gate.key)]) for session, gate in members]
    held = [(session.id, gate.key) for session, gate in members if gate.streak]
    if len(held) > 1:
        options.append((Span(f"All {plural(len(dict(held)), 'session')} that it holds", "strong"), held))
    view.choose("Bypass it in which session?", options, lambda targets: _bypass(view, targets))


def bypass_incident(view: View, incidents: Sequence[Incident]) -> None:
    options = [(incident.summary, live_gates(incident, view.dashboard.snapshot)) for incident in incidents]
    view.choose("Bypass which incident?", options, lambda targets: _bypass(view, targets))


def revoke(view: View, grants: Sequence[Grant]) -> None:
    snapshot = view.dashboard.snapshot
    options: list[tuple[Line, list[str]]] = [
        (f"{grant.label}: open again since its grant ended", [grant.id])
        if grant in snapshot.reopened
        else ([f"{snapshot.whom(grant)}: ", *describe(grant, snapshot.time)], [grant.id])
        for grant in grants
    ]
    if len(grants) > 1:
        options.append((Span(f"All {len(grants)} grants", "strong"), [grant.id for grant in grants]))
    view.choose("Revoke which?", options, lambda ids: view.act(Revoke(ids)))


def note(view: View, session: Session, gate: Gate | None = None) -> None:
    from gatewatch.tui.dialogs.note import NoteDialog

    def send(text: str) -> None:
        if gate:
            view.act(Note(session.id, text, gate.key))
        else:
            view.send(Note(session.id, text))

    view.dashboard.open(NoteDialog(session.title, gate.label if gate else "", send, session.takes_words))


def explain_gate(view: View, session: Session, gates: Sequence[Gate]) -> None:
    view.choose(
        "Explain which gate?", [(_gate_line(gate), gate) for gate in gates], lambda gate: note(view, session, gate)
    )


def explain_somewhere(view: View, members: Members) -> None:
    options = [(_gate_line(gate, session.title), (session, gate)) for session, gate in members]
    view.choose("Explain it in which session?", options, lambda member: note(view, *member))


def kill(view: View, session: Session) -> None:
    now = view.dashboard.snapshot.time
    options: list[tuple[Line, Request]] = [
        (
            f"The hook {hook.label}, running for {short_duration(now - hook.since)} (pid {hook.pid})",
            KillHook(session.id, hook.pid),
        )
        for hook in session.hook_processes
        if not hook.why_not_kill
    ]
    if session.can("kill"):
        options.append((f"The client of {session.title}", Kill(session.id)))
    view.choose("Kill what?", options, view.act)


def restart(view: View, supervisors: Sequence[Supervisor]) -> None:
    failing = [each for each in supervisors if each.failing] or supervisors

    options = [(f"{each.name} is {each.health}", each.name) for each in failing]
    view.choose("Restart which?", options, lambda name: restart_named(view, name))
