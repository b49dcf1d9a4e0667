"""The keys that set gatewatch up in place: expect, rename, snooze and dismiss."""

from collections.abc import Callable, Sequence
from functools import partial

from gatewatch.control.requests import Dismiss, Expect, Rename, Snooze
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.text import plural
from gatewatch.times import parse_duration
from gatewatch.tui.commands import Command
from gatewatch.tui.spans import joined
from gatewatch.tui.supervisors.setting_up import has_draft, set_up_for
from gatewatch.tui.view import View


def row_commands(view: View, session: Session, gate: Gate | None) -> list[Command]:
    snapshot = view.dashboard.snapshot
    snoozed, dismissed = session.id in snapshot.snoozed, session.id in snapshot.dismissed
    snooze = partial(view.act_at_once, Snooze(session.id, 0)) if snoozed else partial(_snooze, view, session)
    dismiss = partial(view.act_at_once, Dismiss(session.id, not dismissed))
    return [
        *config_commands(view, session, [gate] if gate else session.gates_to_set_up),
        Command("snooze", snooze, "end snooze" if snoozed else "", acts=True),
        Command("dismiss", dismiss, "restore" if dismissed else "dismiss", acts=True, why_not=session.why_not_dismiss),
    ]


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
    return [
        Command("expect", partial(pick, "Mark which gate?", _expect), "expect" * loops, True, why_not=why_not),
        Command("rename", partial(pick, "Rename which gate?", _rename), "rename" * in_footer, True, why_not=why_not),
        Command("set-up", partial(set_up_for, view, session, gates), "set up" * drafted, acts=True),
    ]


def _expect(view: View, session: Session, gate: Gate) -> None:
    view.act(Expect(session.id, gate.key, not gate.expected))


def _rename(view: View, session: Session, gate: Gate) -> None:
    from gatewatch.tui.dialogs.fields import Field, FieldsDialog

    dialog = FieldsDialog(
        f"Rename {gate.title}",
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
    view.dashboard.open(FieldsDialog(f"Snooze {session.title}", intro, fields, request, view.act_at_once, "Snooze"))
