"""Which actions are on offer. Their dialogs and planners load only when one is chosen."""

from collections.abc import Callable
from importlib import import_module

from gatewatch.model.session import Gate, Session
from gatewatch.tui.banners import live_gates
from gatewatch.tui.commands import Command
from gatewatch.tui.view import View


def _flow(name: str, *arguments: object) -> Callable[[], object]:
    return lambda: getattr(import_module("gatewatch.tui.actions.flows"), name)(*arguments)


def session_commands(view: View, session: Session, gate: Gate | None = None) -> list[Command]:
    """Those that suit the session's state. Without `gate`, the operator picks among those that hold it."""
    gates = [gate] if gate else session.holding_gates
    alive, running = session.alive, session.state in ("working", "waiting")
    troubled = bool(session.findings) or session.state == "died"
    stalled = any(finding.kind == "stalled" for finding in session.findings)
    offers = [
        (alive and gates, "bypass", _flow("bypass_gate", view, session, gates), "bypass"),
        (running, "end-turn", _flow("end_turn", view, session), "end turn" if gates else ""),
        (not running, "resume", _flow("resume", view, session), "resume" if troubled else ""),
        (alive, "note", _flow("note", view, session), "note"),
        (alive and gates, "explain", _flow("explain_gate", view, session, gates), "explain" if gate else ""),
        (True, "attach", _flow("attach", view, session), "attach"),
        (running, "interrupt", _flow("interrupt", view, session), "interrupt" if stalled else ""),
        (alive, "kill", _flow("kill", view, session), "kill" if stalled else ""),
    ]
    return [Command(name, run, label, acts=True) for offered, name, run, label in offers if offered]


def gate_commands(view: View, members: list[tuple[Session, Gate]]) -> list[Command]:
    """For one hook, in the live sessions that have it."""
    offers = [("bypass", "bypass_somewhere"), ("explain", "explain_somewhere")] if members else []
    return [Command(name, _flow(flow, view, members), name, acts=True) for name, flow in offers]


def fleet_commands(view: View) -> list[Command]:
    """Those that work in every view."""
    snapshot = view.dashboard.snapshot
    incidents = [incident for incident in snapshot.incidents if live_gates(incident, snapshot)]
    grants = [*snapshot.grants, *snapshot.reopened]
    offers = [
        (snapshot.supervisors, "restart", _flow("restart", view), ""),
        (incidents, "bypass-incident", _flow("bypass_incident", view, incidents), ""),
        (grants, "revoke", _flow("revoke", view, grants), "revoke"),
    ]
    return [Command(name, run, label, acts=True) for offered, name, run, label in offers if offered]
