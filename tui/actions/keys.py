"""The keys that act. Each is on offer where the snapshot says that its action is."""

from collections.abc import Callable
from functools import partial

from gatewatch.control.requests import Attach, EndTurn, Interrupt
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Action
from gatewatch.model.session import Session
from gatewatch.model.trial import gates_to_test
from gatewatch.tui.actions import flows
from gatewatch.tui.actions.answering import answer_commands
from gatewatch.tui.actions.resume import resume_session
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.routing import held_to, why_not_on
from gatewatch.tui.trial.keys import trial_commands
from gatewatch.tui.view import View


def session_commands(view: View, session: Session, gate: Gate | None = None) -> list[Command]:
    """Without `gate`, the operator picks among those that hold it."""
    gates, offers = [gate] if gate else session.holding_gates, {**session.offers, **(gate.offers if gate else {})}
    troubled = bool(session.findings) or session.state == "died"
    resumable = troubled or session.takes_words or session.can("resume-background")
    stalled = any(finding.kind == "stalled" for finding in session.findings)
    opening, explaining = (
        [each for each in gates if each.can("bypass")],
        [each for each in gates if each.can("explain")],
    )
    tested = [(session, each) for each in ([gate] if gate else gates_to_test(session))]
    if session.can("kill-hook"):
        offers["kill"] = ""
    keys: list[tuple[Action, Callable[[], object], bool]] = [
        ("bypass", partial(flows.bypass_gate, view, session, opening), session.alive),
        ("end-turn", partial(view.act, EndTurn(session.id)), bool(gates)),
        ("resume", partial(resume_session, view, session), resumable),
        ("note", partial(flows.note, view, session), True),
        ("explain", partial(flows.explain_gate, view, session, explaining), bool(gate)),
        ("attach", partial(view.act_at_once, Attach(session.id)), True),
        ("interrupt", partial(view.act, Interrupt(session.id)), stalled),
        ("kill", partial(flows.kill, view, session), stalled),
    ]
    return (
        answer_commands(view, session)
        + [
            Command(action, run, action.replace("-", " ") if in_footer else "", acts=True, why_not=offers[action])
            for action, run, in_footer in keys
            if action in offers
        ]
        + trial_commands(view.dashboard, tested, offers.get("test-gate", ""))
        + _shared_cause_commands(view, session)
    )


def _shared_cause_commands(view: View, session: Session) -> list[Command]:
    """These keys work everywhere, but here they mean first the daemon or the incident that holds this session."""
    snapshot, commands = view.dashboard.snapshot, []
    failing = (each for each in snapshot.supervisors if each.failing and each.host == session.host)
    if holding := [each for each in failing if session.id in each.blocked + each.gave_up]:
        restart = Command("restart", partial(flows.restart, view, holding), acts=True)
        commands += held_to(snapshot, session.host, [restart])
    if incidents := sorted(view.dashboard.scope.bypassable, key=lambda incident: session.id not in incident.sessions):
        commands.append(Command("bypass-incident", partial(flows.bypass_incident, view, incidents), acts=True))
    return commands


def gate_commands(view: View, members: flows.Members) -> list[Command]:
    """For one hook, in the live sessions that have it."""

    def command(action: Action, flow: Callable[[View, flows.Members], None]) -> Command:
        able = [(session, gate) for session, gate in members if gate.can(action)]
        why_not = "" if able else members[0][1].offers.get(action, "")
        return Command(action, partial(flow, view, able), action, acts=True, why_not=why_not)

    return [command("bypass", flows.bypass_somewhere), command("explain", flows.explain_somewhere)] if members else []


def fleet_commands(view: View) -> list[Command]:
    """Those that work in every view."""
    scope, commands = view.dashboard.scope, []
    snapshot = scope.snapshot
    if supervisors := snapshot.supervisors:
        able = [each for each in supervisors if not why_not_on(snapshot, each.host)]
        why_not = "" if able else why_not_on(snapshot, supervisors[0].host)
        commands.append(Command("restart", partial(flows.restart, view, able), acts=True, why_not=why_not))
    if scope.bypassable:
        commands.append(Command("bypass-incident", partial(flows.bypass_incident, view, scope.bypassable), acts=True))
    if grants := [*snapshot.grants, *snapshot.reopened]:  # Of every host, whichever is picked.
        commands.append(Command("revoke", partial(flows.revoke, view, grants), "revoke", acts=True))
    return commands
