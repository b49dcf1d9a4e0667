"""What the operator can do to a supervisor. Each target is fixed before its dialog opens."""

from gatewatch.control.actions import plan_disable, plan_resume
from gatewatch.model.supervisors import Guarded, Supervisor
from gatewatch.supervisors.actions import find_supervisor, plan_enable, plan_restart
from gatewatch.supervisors.logs import read_logs
from gatewatch.tui.view import View

_LOG_LINES = 300


def _state(view: View, name: str) -> Supervisor | None:
    return next((each for each in view.dashboard.snapshot.supervisors if each.name == name), None)


def restart(view: View, name: str) -> None:
    """One that is shown as up is restarted even so; the dialog warns of it."""
    force = (state := _state(view, name)) is not None and state.health == "up"
    view.act(lambda context, _: plan_restart(context, name, force=force), done=lambda _: resume(view, name))


def resume(view: View, name: str, asked: frozenset[str] = frozenset()) -> None:
    """Offer the sessions that gave up, one after another."""
    state = _state(view, name)
    waiting = [row for row in state.sessions if row.status == "gave up" and row.session not in asked] if state else []

    def offer(session: str) -> None:
        if session:
            view.act(
                lambda context, _: plan_resume(context, session), done=lambda _: resume(view, name, asked | {session})
            )

    if waiting:
        options = [(f"Resume {row.title}", row.session) for row in waiting]
        view.choose("These sessions gave up, and will not carry on by themselves", [*options, ("Not now", "")], offer)


def disable(view: View, supervisor: Supervisor, first: Guarded | None) -> None:
    config, snapshot = find_supervisor(view.dashboard.config, supervisor.name), view.dashboard.snapshot
    live = [row for row in supervisor.sessions if (session := snapshot.session(row.session)) and session.alive]
    rows = sorted(live, key=lambda row: row != first)
    options: list[tuple[str, list[str] | None]] = [(f"{row.title} ({row.status})", [row.session]) for row in rows]

    def confirm(sessions: list[str] | None) -> None:
        view.act(
            lambda context, terms: plan_disable(context, config, sessions, seconds=terms.seconds, reason=terms.reason),
            ask=("duration", "reason"),
        )

    view.choose(f"Switch {supervisor.name} off in", [*options, ("All sessions", None)], confirm)


def enable(view: View, supervisor: Supervisor) -> None:
    off = {grant.session for grant in supervisor.off}
    single = [(row.title, row.session) for row in supervisor.sessions if row.session in off and None not in off]
    options: list[tuple[str, str | None]] = [("All sessions", None), *(single if len(single) > 1 else [])]
    view.choose(
        f"Switch {supervisor.name} on in",
        options,
        lambda session: view.act(lambda context, _: plan_enable(context, supervisor.name, session)),
    )


def show_logs(view: View, name: str) -> None:
    dashboard = view.dashboard
    paths, config = dashboard.paths, find_supervisor(dashboard.config, name)
    view.fetch(
        lambda db: read_logs(paths, db, config, _LOG_LINES),
        lambda logs: view.read(f"Log of {name}", logs.lines(dashboard.snapshot.time), from_end=True),
        name="logs",
    )
