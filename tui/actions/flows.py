"""From a key to a confirm dialog: each flow asks what it must, fixes its target, and hands over a planner."""

from collections.abc import Sequence

from gatewatch.control import actions
from gatewatch.control.processes import running_hooks
from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.grants import Grant
from gatewatch.model.session import Gate, Session, short_id
from gatewatch.model.snapshot import Incident
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.banners import live_gates
from gatewatch.tui.dialogs.note import NoteDialog
from gatewatch.tui.grants import describe
from gatewatch.tui.spans import Line, Span, joined
from gatewatch.tui.supervisors.actions import restart as restart_named
from gatewatch.tui.view import View

Members = Sequence[tuple[Session, Gate]]
Targets = list[tuple[str, str]]


def _gate_line(gate: Gate, *before: str) -> Line:
    subagent = f"subagent {short_id(gate.subagent)}" if gate.subagent else ""
    return joined([*before, f"{gate.event} {gate.label}", f"streak {gate.streak}", subagent])


def _bypass(view: View, targets: Targets) -> None:
    view.act(
        lambda context, terms: actions.plan_bypass(
            context, targets, seconds=terms.seconds, once=terms.once, reason=terms.reason
        ),
        ask=("duration", "once", "reason"),
    )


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
    view.choose("Revoke which?", options, lambda ids: view.act(lambda context, _: actions.plan_revoke(context, ids)))


def note(view: View, session: Session, gate: Gate | None = None) -> None:
    def send(text: str) -> None:
        view.act(lambda context, _: actions.plan_note(context, session.id, text, gate.key if gate else None))

    view.dashboard.open(NoteDialog(session.title, gate.label if gate else "", send))


def explain_gate(view: View, session: Session, gates: Sequence[Gate]) -> None:
    view.choose(
        "Explain which gate?", [(_gate_line(gate), gate) for gate in gates], lambda gate: note(view, session, gate)
    )


def explain_somewhere(view: View, members: Members) -> None:
    options = [(_gate_line(gate, session.title), (session, gate)) for session, gate in members]
    view.choose("Explain it in which session?", options, lambda member: note(view, *member))


def end_turn(view: View, session: Session) -> None:
    view.act(lambda context, terms: actions.plan_end_turn(context, session.id, terms.reason), ask=("reason",))


def resume(view: View, session: Session) -> None:
    view.act(lambda context, _: actions.plan_resume(context, session.id))


def attach(view: View, session: Session) -> None:
    view.act(lambda context, _: actions.plan_attach(context, session.id))


def interrupt(view: View, session: Session) -> None:
    view.act(lambda context, _: actions.plan_interrupt(context, session.id))


def kill(view: View, session: Session) -> None:
    now = view.dashboard.snapshot.time
    running = {run.pid: (gate.label, run.since) for gate in session.gates for run in gate.running if run.pid}
    if session.process and not running:  # With no hook log, hooks are known by their command lines.
        hooks = running_hooks(session)
        running = {
            child.pid: (hook_label(mask(hook.command)), child.started)
            for child in session.process.children
            if (hook := hooks.get(child.pid))
        }
    options: list[tuple[Line, int | None]] = [
        (f"The hook {label}, running for {short_duration(now - since)} (pid {pid})", pid)
        for pid, (label, since) in running.items()
    ]
    options.append((f"The client of {session.title}", None))
    view.choose(
        "Kill what?", options, lambda pid: view.act(lambda context, _: actions.plan_kill(context, session.id, pid))
    )


def restart(view: View) -> None:
    supervisors = view.dashboard.snapshot.supervisors
    failing = [each for each in supervisors if each.failing] or supervisors

    options = [(f"{each.name} is {each.health}", each.name) for each in failing]
    view.choose("Restart which?", options, lambda name: restart_named(view, name))
