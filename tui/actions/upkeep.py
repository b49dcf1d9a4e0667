"""`install` and `doctor`, which advice often names."""

from gatewatch.control.requests import Install
from gatewatch.hosts.queries import Checks
from gatewatch.model.checks import LEVELS, Check
from gatewatch.model.session import Session
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.routing import ask_at, why_not_on
from gatewatch.tui.hosts.wording import on
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone
from gatewatch.tui.view import View
from gatewatch.tui.wording import home_of, short_path

_TONES: dict[str, Tone] = {"error": "stuck", "warning": "attention"}


def upkeep_commands(view: View) -> list[Command]:
    def run() -> None:
        view.choose_host("Install on which host?", lambda host: view.act_on(host, Install()))

    hosts = view.selected_hosts() or view.dashboard.scope.hosts
    why_not = why_not_on(view.dashboard.snapshot, hosts[0]) if len(hosts) == 1 else ""
    return [Command("install", run, acts=True, why_not=why_not)]


def doctor_command(view: View, session: Session) -> Command:
    dashboard, project, host = view.dashboard, session.project, session.host
    checking = f"Checking the set-up{on(dashboard.snapshot, host)}"

    def show(lines: list[Paragraph]) -> None:
        dashboard.running_plans.remove(checking)
        dashboard.redraw()
        view.read(f"Doctor: {short_path(project, home_of(dashboard.paths.home, host))}", lines)

    def run() -> None:
        dashboard.running_plans.append(checking)
        dashboard.in_background(
            lambda: _lines(ask_at(dashboard.host, host, Checks(project))),
            show,
            lambda cause: show([Span(cause, "stuck")]),
        )

    busy = "The check is still running." * (checking in dashboard.running_plans)
    return Command("doctor", run, why_not=busy or why_not_on(dashboard.snapshot, host, acts=False))


def _lines(checks: list[Check]) -> list[Paragraph]:
    verdict = [] if any(each.level in _TONES for each in checks) else [Span("Nothing is wrong.", "ok")]
    told = (
        Hanging(Span(f"{each.level:<8}", _TONES.get(each.level, "muted")), f"{each.topic}: {each.text}")
        for each in sorted(checks, key=lambda check: LEVELS.index(check.level))
    )
    return [*verdict, *told]
