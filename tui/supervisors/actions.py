"""What the operator can do to a supervisor. Each target is fixed before its dialog opens."""

from gatewatch.control.requests import Disable, Enable, Restart, Resume
from gatewatch.hosts.queries import SupervisorLogs
from gatewatch.model.supervisors import Guarded, Supervisor
from gatewatch.supervisors.wording import log_lines
from gatewatch.tui.actions.resume import resume_session
from gatewatch.tui.hosts.routing import ask_at
from gatewatch.tui.hosts.wording import named
from gatewatch.tui.view import View

_LOG_LINES = 300


def _latest(view: View, supervisor: Supervisor) -> Supervisor | None:
    alike = (each for each in view.dashboard.snapshot.supervisors if each.name == supervisor.name)
    return next((each for each in alike if each.host == supervisor.host), None)


def _name(view: View, supervisor: Supervisor) -> str:
    host = named(view.dashboard.snapshot, supervisor.host)
    return f"{supervisor.name} ({host})" if host else supervisor.name


def restart(view: View, supervisor: Supervisor) -> None:
    """One that is shown as up is restarted even so; the dialog warns of it."""
    force = (state := _latest(view, supervisor)) is not None and state.health == "up"
    view.act_on(supervisor.host, Restart(supervisor.name, force), done=lambda _: resume(view, supervisor))


def resume(view: View, supervisor: Supervisor, asked: frozenset[str] = frozenset()) -> None:
    """Offer the sessions that gave up, one after another."""
    state = _latest(view, supervisor)
    waiting = [row for row in state.sessions if row.status == "gave up" and row.session not in asked] if state else []

    def offer(chosen: list[str]) -> None:
        if chosen[1:]:
            wake(chosen, asked)
        elif chosen and (found := snapshot.session(chosen[0])):
            resume_session(view, found, lambda _: resume(view, supervisor, asked | {found.id}))

    def wake(rest: list[str], done: frozenset[str]) -> None:
        if rest:
            view.send(Resume(rest[0]), lambda _: wake(rest[1:], done | {rest[0]}))
        else:
            resume(view, supervisor, done)

    if waiting:
        snapshot = view.dashboard.snapshot
        options = [(f"Resume {row.title}", [row.session]) for row in waiting]
        idle = [row.session for row in waiting if (each := snapshot.session(row.session)) and each.takes_words]
        options += [(f"Wake all {len(idle)} that are at rest, and ask them to continue", idle)] * (len(idle) > 1)
        view.choose("These sessions gave up, and will not carry on by themselves", [*options, ("Not now", [])], offer)


def disable(view: View, supervisor: Supervisor, first: Guarded | None) -> None:
    snapshot = view.dashboard.snapshot
    live = [row for row in supervisor.sessions if (session := snapshot.session(row.session)) and session.alive]
    rows = sorted(live, key=lambda row: row != first)
    options: list[tuple[str, list[str] | None]] = [(f"{row.title} ({row.status})", [row.session]) for row in rows]
    view.choose(
        f"Switch {_name(view, supervisor)} off in",
        [*options, ("All sessions", None)],
        lambda sessions: view.act_on(supervisor.host, Disable(supervisor.name, sessions)),
    )


def enable(view: View, supervisor: Supervisor) -> None:
    off = {grant.session for grant in supervisor.off}
    single = [(row.title, row.session) for row in supervisor.sessions if row.session in off and None not in off]
    options: list[tuple[str, str | None]] = [("All sessions", None), *(single if len(single) > 1 else [])]
    view.choose(
        f"Switch {_name(view, supervisor)} on in",
        options,
        lambda session: view.act_on(supervisor.host, Enable(supervisor.name, session)),
    )


def show_logs(view: View, supervisor: Supervisor) -> None:
    title = f"Log of {_name(view, supervisor)}"
    view.fetch(
        lambda fleet: ask_at(fleet, supervisor.host, SupervisorLogs(supervisor.name, _LOG_LINES)),
        lambda logs: view.read(title, log_lines(logs, view.dashboard.snapshot.time), from_end=True),
        name=f"logs {supervisor.host}",
    )
