"""`expect`, `rename`, `dismiss` and `supervisor add`."""

import click

from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.control.lookup import find_gate, find_session
from gatewatch.control.requests import Dismiss, Expect, Rename, SetSupervisor
from gatewatch.errors import UsageError
from gatewatch.model.snapshot import Snapshot

gate_option = click.option("--gate", help="Part of the gate's event, label or command.  [default: the one that blocks]")


def _target(snapshot: Snapshot, session_text: str, gate_text: str | None) -> tuple[str, str]:
    session = find_session(snapshot, session_text)
    if gate_text is None and not session.holding_gates and len(met := session.gates_to_set_up) == 1:
        return session.id, met[0].key
    return session.id, find_gate(session, gate_text, None).key


@click.command()
@session_argument
@gate_option
@click.option("--undo", is_flag=True, help="Mark it as not expected.")
@yes_option
@pass_invocation
def expect(invocation: Invocation, session: str, gate: str | None, undo: bool, yes: bool) -> None:
    """Mark a gate's loop as expected in the config, so that it raises nothing."""
    act(invocation, "expect", lambda snapshot: Expect(*_target(snapshot, session, gate), not undo), yes)


@click.command()
@session_argument
@click.argument("name", required=False)
@gate_option
@click.option("--undo", is_flag=True, help="Give it its own name back.")
@yes_option
@pass_invocation
def rename(invocation: Invocation, session: str, name: str | None, gate: str | None, undo: bool, yes: bool) -> None:
    """Give a session's gate another name in the config."""
    if bool(name and name.strip()) == undo:
        raise UsageError("give either the gate's new NAME or --undo")
    act(invocation, "rename", lambda snapshot: Rename(*_target(snapshot, session, gate), name or ""), yes)


@click.command()
@session_argument
@click.option("--undo", is_flag=True, help="List it again.")
@pass_invocation
def dismiss(invocation: Invocation, session: str, undo: bool) -> None:
    """Take a finished session off the list, until it does something new.

    `status --all` still lists it, and the history, the report and `status --json` are not affected.
    """
    act(invocation, "dismiss", lambda snapshot: Dismiss(find_session(snapshot, session).id, not undo), yes=True)


@click.command()
@click.argument("name", required=False)
@click.option("--match", help="A part of the hook's command.")
@click.option("--probe", help="unix:PATH, tcp:HOST:PORT, a URL, pidfile:PATH or exec:COMMAND.")
@click.option("--start", help="The command that starts the daemon.")
@click.option("--stop", help="A command that stops it.")
@click.option("--disable-env", help="The gate's own off switch: NAME or NAME=VALUE.")
@yes_option
@pass_invocation
def add(invocation: Invocation, /, name: str | None, yes: bool, **options: str | None) -> None:
    """Write a supervisor into the config: a draft, one of your own, or a change to one that is there.

    An empty value removes that key.
    """
    invocation.one_host = True
    given = {key: value for key, value in options.items() if value is not None}

    def request(snapshot: Snapshot) -> SetSupervisor:
        if any(each.name == name for each in snapshot.supervisors):
            return SetSupervisor(str(name), given)
        drafts = [draft.values for draft in snapshot.suggestions if draft.values]
        meant = [values for values in drafts if values["name"] == name] or ([] if "match" in given else drafts)
        if len(meant) > 1:
            raise UsageError(f"name one of the drafts: {', '.join(values['name'] for values in meant)}")
        values = (meant[0] if meant else {}) | given | ({"name": name} if name else {})
        if "name" not in values:
            raise UsageError("no supervisor is drafted; give a NAME, --match and --probe, or see `gatewatch recipes`")
        return SetSupervisor(values.pop("name"), values, new=True)

    act(invocation, "supervisor-add", request, yes)
