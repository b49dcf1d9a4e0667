"""`bypass`, `bypasses` and `revoke`."""

from collections import Counter

import click
from msgspec.structs import asdict

from gatewatch.cli.confirm import DURATION, act, reason_option, wait_option, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.cli.output import json_option, print_json, print_table, say, with_hosts
from gatewatch.control.lookup import find_gate, find_session, held_alike
from gatewatch.control.requests import Attempt, Bypass, Revoke, check_duration
from gatewatch.errors import Unreachable, UsageError
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural
from gatewatch.times import iso, short_duration


@click.command()
@session_argument
@click.option("--gate", help="Part of the gate's event, label or command.  [default: the one that is stuck]")
@click.option("--once", is_flag=True, help="Let one call through.")
@click.option("--call", is_flag=True, help="Let the refused call through once, and no other.")
@click.option("--for", "seconds", type=DURATION, help="How long it lasts.  [default: 10m]")
@click.option("--incident", is_flag=True, help="Also every other session that the same gate holds.")
@reason_option
@wait_option
@yes_option
@pass_invocation
def bypass(
    invocation: Invocation,
    session: str,
    gate: str | None,
    once: bool,
    call: bool,
    seconds: float | None,
    incident: bool,
    reason: str,
    wait: float | None,
    yes: bool,
) -> None:
    """Open one gate in one session: for the refused call, once, or for a time."""
    if once and seconds is not None:
        raise UsageError("give --once or --for, not both")
    span = DEFAULT_SECONDS if seconds is None else seconds
    check_duration(span)
    invocation.all_hosts = incident

    def request(snapshot: Snapshot) -> Bypass:
        found = find_session(snapshot, session)
        chosen = find_gate(found, gate)
        targets = [(found.id, chosen.key), *(held_alike(snapshot, found, chosen) if incident else [])]
        if incident:
            _warn_of_read_only_hosts(snapshot, targets[0])
        return Bypass(targets, span, once, reason, call)

    act(invocation, "bypass", request, yes, wait)


def _warn_of_read_only_hosts(snapshot: Snapshot, target: tuple[str, str]) -> None:
    held = {session for incident in snapshot.incidents if target in incident.gates for session in incident.sessions}
    hosts = Counter(session.host for session in snapshot.sessions if session.id in held and session.alive)
    for host in snapshot.hosts:
        if host.read_only and hosts[host.name]:
            sessions = plural(hosts[host.name], "session")
            say(f"warning: host {host.name} is read-only, so the gate stays shut for {sessions} there", err=True)


@click.command()
@json_option
@pass_invocation
def bypasses(invocation: Invocation, as_json: bool) -> None:
    """List the grants in force, with the time that each has left."""
    invocation.manage_without_config()
    snapshot = invocation.look()
    left = {grant.id: max(0, round(grant.expires - snapshot.time)) for grant in snapshot.grants}
    if as_json:
        times = ({"created": iso(each.created), "expires": iso(each.expires)} for each in snapshot.grants)
        listed = zip(snapshot.grants, times, strict=True)
        print_json({"bypasses": [asdict(grant) | when | {"seconds_left": left[grant.id]} for grant, when in listed]})
    elif not snapshot.grants:
        say(f"{_none_in_force(snapshot)} `gatewatch audit` lists past ones.")
    else:
        rows = (
            (
                grant.id, grant.noun + (" call" if grant.call else " once" * grant.once),
                snapshot.whom(grant), grant.label,
                short_duration(left[grant.id]), "-" if grant.kind == "removal" else grant.calls,
                grant.result, grant.reason,
            )
            for grant in snapshot.grants
        )  # fmt: skip
        headers = ("ID", "KIND", "SESSION", "GATE", "LEFT", "CALLS", "RESULT", "REASON")
        print_table(*with_hosts(headers, rows, [grant.host for grant in snapshot.grants], snapshot, at=2))
        for grant in snapshot.grants:
            if grant.call:
                say(f"{grant.id} is for: {grant.call}")
            if grant.cause:
                say(f"{grant.id}: {grant.cause}")
    for notice in snapshot.notices:
        if notice.level == "alarm":
            say(f"alarm: {notice.text}", err=True)


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every grant.")
@click.option("--accept", is_flag=True, help="For an ended grant whose hook is missing on purpose: stop checking it.")
@yes_option
@pass_invocation
def revoke(invocation: Invocation, ids: tuple[str, ...], everything: bool, accept: bool, yes: bool) -> None:
    """End grants now, by their IDS."""
    if bool(ids) == everything:
        raise UsageError("give the id of a grant, as `gatewatch bypasses` lists it, or --all")
    if accept and everything:
        raise UsageError("--accept leaves a gate open, so it takes the id of each grant and not --all")
    invocation.manage_without_config()
    invocation.about, unheard = list(ids), list[str]()
    if everything:
        snapshot = invocation.look()
        ids = tuple(grant.id for grant in (*snapshot.grants, *snapshot.reopened))
        unheard = [host.name for host in snapshot.hosts if host.down]
        if not ids:
            invocation.host.authorise(Attempt("revoke"))
            say(_none_in_force(snapshot))
    if ids:
        act(invocation, "revoke", lambda _: Revoke(list(ids), accept), yes)
    if unheard:
        raise Unreachable(f"any grant on {', '.join(unheard)} stays in force until it expires, or is revoked there")


def _none_in_force(snapshot: Snapshot) -> str:
    return f"No grant is in force{' on the hosts that answer' * any(host.down for host in snapshot.hosts)}."
