"""From a key to a confirm dialog: each flow asks what it must, fixes its target, and makes a request."""

from collections.abc import Iterable, Sequence

from gatewatch.control.requests import Bypass, Kill, KillHook, Note, Request, Revoke
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.session import Session, short_id
from gatewatch.model.snapshot import Incident
from gatewatch.model.supervisors import Supervisor
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.grants import as_it_stands, whom
from gatewatch.tui.hosts.routing import why_not_on
from gatewatch.tui.hosts.wording import on, placed, title_of
from gatewatch.tui.spans import Line, Span, joined
from gatewatch.tui.supervisors.actions import restart as restart_named
from gatewatch.tui.view import View

Members = Sequence[tuple[Session, Gate]]
Targets = list[tuple[str, str]]


def _gate_line(gate: Gate, *before: str) -> Line:
    subagent = f"subagent {short_id(gate.subagent)}" if gate.subagent else ""
    return joined([*before, f"{gate.event} {gate.label}", f"streak {gate.streak}", subagent])


def _member_line(view: View, session: Session, gate: Gate) -> Line:
    return _gate_line(gate, title_of(view.dashboard.snapshot, session))


def _is_elsewhere(view: View, hosts: Iterable[str | None]) -> bool:
    """None of them is the selected row's host, so even a single choice must be shown before it is taken."""
    selected = view.selected_hosts()
    return bool(selected) and set(selected).isdisjoint(hosts)


def _seems_to_guard(session: Session, key: str) -> bool:
    """A gate that refuses a call and raises no finding is at its ordinary work."""
    gate, findings = session.gate(key), [finding for finding in session.findings if key in finding.gates]
    guards = any(each.diagnosis == "guarding" or (each.harmful and not each.diagnosis) for each in findings)
    return gate is not None and gate.can("bypass-call") and (guards or not findings)


def _bypass(view: View, targets: Targets) -> None:
    sessions = view.dashboard.scope.sessions
    narrow = any(_seems_to_guard(session, key) for id_, key in targets if (session := sessions.get(id_)))
    view.act(Bypass(targets, only_call=narrow))


def bypass_gate(view: View, session: Session, gates: Sequence[Gate]) -> None:
    options = [(_gate_line(gate), [(session.id, gate.key)]) for gate in gates]
    view.choose("Bypass which gate?", options, lambda targets: _bypass(view, targets))


def bypass_somewhere(view: View, members: Members) -> None:
    options = [(_member_line(view, session, gate), [(session.id, gate.key)]) for session, gate in members]
    held = [(session.id, gate.key) for session, gate in members if gate.streak]
    if len(held) > 1:
        hosts = len({session.host for session, gate in members if gate.streak})
        words = f"All {plural(len(dict(held)), 'session')} that it holds{f' on {hosts} hosts' * (hosts > 1)}"
        options.append((Span(words, "strong"), held))
    view.choose("Bypass it in which session?", options, lambda targets: _bypass(view, targets))


def bypass_incident(view: View, incidents: Sequence[Incident]) -> None:
    scope = view.dashboard.scope
    options = [(placed(incident, scope), scope.live_gates(incident)) for incident in incidents]
    hosts = (scope.sessions[session].host for _, targets in options for session, _ in targets)
    title = f"Bypass which incident{f', on {scope.only_host} only' * bool(scope.only_host)}?"
    view.choose(title, options, lambda targets: _bypass(view, targets), _is_elsewhere(view, hosts))


def revoke(view: View, grants: Sequence[Grant]) -> None:
    snapshot = view.dashboard.snapshot
    options: list[tuple[Line, list[str]]] = [
        (f"{grant.label}{on(snapshot, grant.host)}: open again since its grant ended", [grant.id])
        if grant in snapshot.reopened
        else ([f"{whom(grant, snapshot)}: ", *as_it_stands(grant, snapshot)], [grant.id])
        for grant in grants
    ]
    # One host that cannot take it would refuse the whole plan, and leave every gate open.
    if len(able := [grant.id for grant in grants if not why_not_on(snapshot, grant.host)]) > 1:
        words = f"All {len(able)} grants{' that can be revoked from here' * (len(able) < len(grants))}"
        options.append((Span(words, "strong"), able))
    view.choose("Revoke which?", options, lambda ids: view.act(Revoke(ids)))


def note(view: View, session: Session, gate: Gate | None = None) -> None:
    from gatewatch.tui.dialogs.note import NoteDialog

    def send(text: str) -> None:
        if gate:
            view.act(Note(session.id, text, gate.key))
        else:
            view.send(Note(session.id, text))

    title = title_of(view.dashboard.snapshot, session)
    view.dashboard.open(NoteDialog(title, gate.label if gate else "", send, session.takes_words))


def explain_gate(view: View, session: Session, gates: Sequence[Gate]) -> None:
    view.choose(
        "Explain which gate?", [(_gate_line(gate), gate) for gate in gates], lambda gate: note(view, session, gate)
    )


def explain_somewhere(view: View, members: Members) -> None:
    options = [(_member_line(view, session, gate), (session, gate)) for session, gate in members]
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
    snapshot, selected = view.dashboard.snapshot, view.selected_hosts()
    failing = [each for each in supervisors if each.failing] or supervisors
    failing = sorted(failing, key=lambda each: each.host not in selected)
    options = [(f"{each.name}{on(snapshot, each.host)} is {each.health}", each) for each in failing]
    elsewhere = _is_elsewhere(view, (each.host for each in failing))
    view.choose("Restart which?", options, lambda each: restart_named(view, each), elsewhere)
