"""The keys that set gatewatch up in place: expect, rename, snooze and dismiss."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

from gatewatch.control.requests import Dismiss, Expect, Rename, Snooze
from gatewatch.model.gate import Gate
from gatewatch.model.hosts import host_label
from gatewatch.model.session import Session
from gatewatch.text import plural
from gatewatch.times import parse_duration
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.routing import held_to
from gatewatch.tui.hosts.wording import on, title_of
from gatewatch.tui.spans import joined
from gatewatch.tui.supervisors.setting_up import has_draft, set_up_for
from gatewatch.tui.view import View


def row_commands(view: View, session: Session, gate: Gate | None) -> list[Command]:
    snapshot = view.dashboard.snapshot
    snoozed, dismissed = session.id in snapshot.snoozed, session.id in snapshot.dismissed
    snooze = partial(view.act_at_once, Snooze(session.id, 0)) if snoozed else partial(_snooze, view, session)
    dismiss = partial(view.act_at_once, Dismiss(session.id, not dismissed))
    own = [
        Command("snooze", snooze, "end snooze" if snoozed else "", acts=True),
        Command("dismiss", dismiss, "restore" if dismissed else "dismiss", acts=True, why_not=session.why_not_dismiss),
    ]
    gates = [gate] if gate else session.gates_to_set_up
    return [*config_commands(view, session, gates), *held_to(snapshot, session.host, own)]


def config_commands(view: View, session: Session, gates: Sequence[Gate], in_footer: bool = False) -> list[Command]:
    """The operator picks, if there are several gates."""
    able = [gate for gate in gates if not gate.why_no_block]
    why_not = "" if able else gates[0].why_no_block if gates else f"{session.title} has no known gate"

    def pick(title: str, flow: Callable[[View, Session, Gate], None]) -> None:
        options = [
            (joined([gate.title, plural(gate.blocks, "block"), "expected" * gate.expected]), gate) for gate in able
        ]
        view.choose(title, options, partial(flow, view, session))

    drafted = has_draft(view, session)
    loops = in_footer or any(finding.kind == "stop-storm" for finding in session.findings)
    commands = [
        Command("expect", partial(pick, "Mark which gate?", _expect), "expect" * loops, True, why_not=why_not),
        Command("rename", partial(pick, "Rename which gate?", _rename), "rename" * in_footer, True, why_not=why_not),
        Command("set-up", partial(set_up_for, view, session, gates), "set up" * drafted, acts=True),
    ]
    return held_to(view.dashboard.snapshot, session.host, commands)


def shared_gate_commands(view: View, members: Sequence[tuple[Session, Gate]]) -> list[Command]:
    """Each host has a config of its own, so for a gate that is on several the operator picks one."""
    first = {session.host: (session, gate) for session, gate in reversed(members)}
    by_host = {host: config_commands(view, each, [gate], in_footer=True) for host, (each, gate) in first.items()}
    if len(by_host) < 2:
        return next(iter(by_host.values()), [])

    def across(alike: Sequence[Command]) -> Command:
        able = {host_label(host): each for host, each in zip(by_host, alike, strict=True) if not each.why_not}
        options = [(name, able[name]) for name in sorted(able)]
        run = partial(view.choose, "In the config of which host?", options, lambda each: each.run(), True)
        return dataclasses.replace(next(iter(able.values()), alike[0]), run=run)

    return [across(alike) for alike in zip(*by_host.values(), strict=True)]


def _expect(view: View, session: Session, gate: Gate) -> None:
    view.act(Expect(session.id, gate.key, not gate.expected))


def _rename(view: View, session: Session, gate: Gate) -> None:
    from gatewatch.tui.dialogs.fields import Field, FieldsDialog

    dialog = FieldsDialog(
        f"Rename {gate.title}{on(view.dashboard.snapshot, session.host)}",
        "The name is kept in the config, for this gate in every session. An empty one gives it its own name back.",
        [Field("label", "Name", "What you call it", gate.hook_label)],
        lambda typed: Rename(session.id, gate.key, typed["label"]),
        view.act,
    )
    view.dashboard.open(dialog)


def _snooze(view: View, session: Session) -> None:
    from gatewatch.tui.dialogs.fields import Field, FieldsDialog

    def request(typed: dict[str, str]) -> Snooze:
        if not (seconds := parse_duration(typed["duration"])):
            raise ValueError("a snooze lasts more than 0s")
        return Snooze(session.id, seconds)

    intro = "It rings no bell and sends no alert, here or from `gatewatch watch`. Its row stays, and policies go on."
    fields = [Field("duration", "For", "30m, 8h, 2d", "1h")]
    title = f"Snooze {title_of(view.dashboard.snapshot, session)}"
    view.dashboard.open(FieldsDialog(title, intro, fields, request, view.act_at_once, "Snooze"))
