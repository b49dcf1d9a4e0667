"""`install` and `doctor`, which advice often names."""

from gatewatch.control.requests import Install
from gatewatch.hosts.queries import Checks
from gatewatch.model.checks import LEVELS, Check
from gatewatch.tui.commands import Command
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone
from gatewatch.tui.view import View
from gatewatch.tui.wording import short_path

_CHECKING = "Checking the set-up"
_TONES: dict[str, Tone] = {"error": "stuck", "warning": "attention"}


def upkeep_commands(view: View) -> list[Command]:
    return [Command("install", lambda: view.act(Install()), acts=True)]


def doctor_command(view: View, project: str) -> Command:
    dashboard = view.dashboard

    def show(lines: list[Paragraph]) -> None:
        dashboard.running_plans.remove(_CHECKING)
        dashboard.redraw()
        view.read(f"Doctor: {short_path(project, dashboard.paths.home)}", lines)

    def run() -> None:
        dashboard.running_plans.append(_CHECKING)
        dashboard.in_background(
            lambda: _lines(dashboard.host.ask(Checks(project))), show, lambda cause: show([Span(cause, "stuck")])
        )

    return Command("doctor", run, why_not="The check is still running." * (_CHECKING in dashboard.running_plans))


def _lines(checks: list[Check]) -> list[Paragraph]:
    verdict = [] if any(each.level in _TONES for each in checks) else [Span("Nothing is wrong.", "ok")]
    told = (
        Hanging(Span(f"{each.level:<8}", _TONES.get(each.level, "muted")), f"{each.topic}: {each.text}")
        for each in sorted(checks, key=lambda check: LEVELS.index(check.level))
    )
    return [*verdict, *told]
