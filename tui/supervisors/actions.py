"""What the operator can do to a supervisor. Each target is fixed before its dialog opens."""

from gatewatch.control.requests import Disable, Enable, Restart, Resume
from gatewatch.hosts.queries import SupervisorLogs
from gatewatch.model.supervisors import Guarded, Supervisor
from gatewatch.supervisors.wording import log_lines
from gatewatch.tui.view import View

_LOG_LINES = 300


def _state(view: View, name: str) -> Supervisor | None:
    return next((each for each in view.dashboard.snapshot.supervisors if each.name == name), None)


def restart(view: View, name: str) -> None:
    """One that is shown as up is restarted even so; the dialog warns of it."""
    force = (state := _state(view, name)) is not None and state.health == "up"
    view.act(Restart(name, force), done=lambda _: resume(view, name))


def resume(view: View, name: str, asked: frozenset[str] = frozenset()) -> None:
    """Offer the sessions that gave up, one after another."""
    state = _state(view, name)
    waiting = [row for row in state.sessions if row.status == "gave up" and row.session not in asked] if state else []

    def offer(session: str) -> None:
        if session:
            view.act(Resume(session), done=lambda _: resume(view, name, asked | {session}))

    if waiting:
        options = [(f"Resume {row.title}", row.session) for row in waiting]
        view.choose("These sessions gave up, and will not carry on by themselves", [*options, ("Not now", "")], offer)


def disable(view: View, supervisor: Supervisor, first: Guarded | None) -> None:
    snapshot = view.dashboard.snapshot
    live = [row for row in supervisor.sessions if (session := snapshot.session(row.session)) and session.alive]
    rows = sorted(live, key=lambda row: row != first)
    options: list[tuple[str, list[str] | None]] = [(f"{row.title} ({row.status})", [row.session]) for row in rows]
    view.choose(
        f"Switch {supervisor.name} off in",
        [*options, ("All sessions", None)],
        lambda sessions: view.act(Disable(supervisor.name, sessions)),
    )


def enable(view: View, supervisor: Supervisor) -> None:
    off = {grant.session for grant in supervisor.off}
    single = [(row.title, row.session) for row in supervisor.sessions if row.session in off and None not in off]
    options: list[tuple[str, str | None]] = [("All sessions", None), *(single if len(single) > 1 else [])]
    view.choose(
        f"Switch {supervisor.name} on in",
        options,
        lambda session: view.act(Enable(supervisor.name, session)),
    )


def show_logs(view: View, name: str) -> None:
    view.fetch(
        lambda host: host.ask(SupervisorLogs(name, _LOG_LINES)),
        lambda logs: view.read(f"Log of {name}", log_lines(logs, view.dashboard.snapshot.time), from_end=True),
        name="logs",
    )
