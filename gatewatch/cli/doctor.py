"""`doctor`."""

import click
from msgspec.structs import asdict

from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.hosts.queries import Checks
from gatewatch.text import plural


@click.command()
@json_option
@pass_invocation
def doctor(invocation: Invocation, as_json: bool) -> None:
    """Check hooks, settings and the shim. Exits 1 on an error or a warning.

    It reads your own settings, the current folder's, and those of live and recent sessions. It finds hooks that cannot
    start or that the client skips, a shim that is missing or overridden, supervisors that are down, and grants in
    force. It runs no hook, and checks only the first command of each.
    """
    invocation.one_host = True
    snapshot = invocation.look()
    checks = invocation.host.ask(Checks(invocation.folder))
    problems = sum(check.level in ("error", "warning") for check in checks)
    if as_json:
        print_json({"checks": [asdict(check) for check in checks], "problems": problems})
    else:
        for check in checks:
            say(f"{check.level:8} {check.text}")
        sessions = plural(len(snapshot.sessions), "live or recent session")
        places = f" and {sessions} on {host}" if (host := invocation.usual_host) else f", this folder and {sessions}"
        say(f"{plural(problems, 'problem')} found in the user's settings{places}.")
        if invocation.config.host and not invocation.named_hosts:
            say("Other hosts were not checked; add --host NAME, or see `gatewatch hosts`.")
    if problems:
        raise click.exceptions.Exit(1)
