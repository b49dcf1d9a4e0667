"""`hosts`."""

import click

from gatewatch import __version__
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, print_table, say
from gatewatch.cli.status import hosts_json
from gatewatch.hosts.queries import Look
from gatewatch.model.hosts import LOCAL, HostState
from gatewatch.model.snapshot import Snapshot
from gatewatch.times import short_duration

_EXAMPLE = """\
[[host]]
name = "build"
ssh = "dev@build-box"

[[host]]
name = "shop"
command = ["docker", "exec", "-i", "shop"]"""


@click.command()
@click.option("--check", is_flag=True, help="Exit 3 if one does not answer.")
@json_option
@pass_invocation
def hosts(invocation: Invocation, check: bool, as_json: bool) -> None:
    """List the other machines and containers, with their health."""
    snapshot = invocation.host.ask(Look())
    if as_json:
        print_json({"hosts": hosts_json(snapshot)})
    elif snapshot.hosts or invocation.named_hosts:
        _print(snapshot)
    else:
        say("Only this machine is watched. Try another with --host USER@MACHINE, or add blocks like these to")
        say(f"{invocation.paths.config_file}. gatewatch must be installed there too.\n\n{_EXAMPLE}")
    if check and not all(host.reachable for host in snapshot.hosts):
        raise click.exceptions.Exit(3)


def _print(snapshot: Snapshot) -> None:
    def counts(name: str | None) -> tuple[int, int]:
        live = [session for session in snapshot.sessions if session.host == name and session.alive]
        return len(live), sum(session.stuck for session in live)

    rows: list[tuple[object, ...]] = [
        (LOCAL, "up", __version__, *counts(None), "", "this machine")
    ] * snapshot.has_local
    for host in snapshot.hosts:
        state = "DOWN" if not host.reachable else "read-only" if host.read_only else "up"
        figures = counts(host.name) if host.reachable else ("?", "?")
        rows.append((host.name, state, host.version or "?", *figures, _clock(host), host.via))
    print_table(("HOST", "STATE", "VERSION", "LIVE", "STUCK", "CLOCK", "REACHED BY"), rows)
    if any(host.reachable and counts(host.name) == (0, 0) for host in snapshot.hosts) and snapshot.sessions:
        say("\nA session that several hosts see counts under one of them.")
    for host in snapshot.hosts:
        for text in filter(None, (host.error, host.note)):
            say(f"\n{host.name}: {text}")


def _clock(host: HostState) -> str:
    ahead = host.clock_ahead
    return f"{short_duration(abs(ahead))} {'ahead' if ahead > 0 else 'behind'}" if ahead else ""
