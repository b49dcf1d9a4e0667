"""`t` and `E`."""

from collections.abc import Callable, Sequence
from functools import partial

from gatewatch.control.requests import EditHook, Outcome, Preview, TryGate
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Action
from gatewatch.model.session import Session, short_id
from gatewatch.tui.actions.execution import carry_out
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.wording import title_of
from gatewatch.tui.spans import Line, joined

Member = tuple[Session, Gate]


def trial_commands(dashboard: AppBase, members: Sequence[Member], why_none: str = "") -> list[Command]:
    """For any one of these gates."""
    spans_hosts = len({session.host for session, _ in members}) > 1  # Then even the only choice is shown.

    def command(action: Action, label: str, able: list[Member], flow: Callable[[AppBase, Member], None]) -> Command:
        why_not = "" if able else next((gate.offers.get(action) for _, gate in members), "") or why_none
        run = partial(_choose, dashboard, f"{label.capitalize()} which?", able, partial(flow, dashboard), spans_hosts)
        troubled = any(gate.streak or gate.crash_streak for _, gate in able)
        return Command(
            action, run, label * troubled, acts=True, why_not=why_not or "there is no such gate" * (not able)
        )

    # Sessions that share a hook share its file, if they share a host.
    editable = {
        (each.host, each.container, gate.definition or gate.key): (each, gate)
        for each, gate in members[::-1]
        if gate.can("edit-hook")
    }
    return [
        command("test-gate", "test", [member for member in members if member[1].can("test-gate")], _test),
        command("edit-hook", "edit", list(editable.values())[::-1], _edit),
    ]


def _choose(
    dashboard: AppBase, title: str, members: list[Member], then: Callable[[Member], object], always: bool
) -> None:
    from gatewatch.tui.dialogs.choice import choose

    choose(dashboard, title, [(_line(dashboard, *member), member) for member in members], then, always)


def _line(dashboard: AppBase, session: Session, gate: Gate) -> Line:
    subagent = f"subagent {short_id(gate.subagent)}" if gate.subagent else ""
    title = title_of(dashboard.snapshot, session)
    return joined([title, f"{gate.event} {gate.label}", f"streak {gate.streak}", subagent])


def _test(dashboard: AppBase, member: Member) -> None:
    from gatewatch.tui.dialogs.confirm import ConfirmDialog

    dashboard.open(ConfirmDialog(TryGate(member[0].id, member[1].key), None))


def _edit(dashboard: AppBase, member: Member) -> None:
    def back(outcome: Outcome) -> None:
        dashboard.feed.wake()
        keys = dashboard.keymap.shown("test-gate") if member[1].can("test-gate") else []
        dashboard.toast(outcome.message + "".join(f" {key} tests it." for key in keys[:1]))

    def planned(plan: Preview) -> None:
        carry_out(dashboard, plan, back)

    dashboard.in_background(partial(dashboard.host.plan, EditHook(member[0].id, member[1].key)), planned)
