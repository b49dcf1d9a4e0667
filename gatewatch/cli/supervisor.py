"""`gatewatch supervisor`."""

import sys
import time

import click
import msgspec

from gatewatch.cli.confirm import DURATION, act, carry_out, reason_option, wait_option, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.cli.setting_up import add
from gatewatch.cli.supervisor_status import print_status, start_json, status_json
from gatewatch.control.lookup import find_session, find_supervisor, host_of_supervisor, supervisor_name
from gatewatch.control.requests import Disable, Enable, InstallSupervisor, Restart, Resume
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.hosts.queries import SupervisorLogs
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.supervisors.service import service_for
from gatewatch.supervisors.wording import log_lines
from gatewatch.system import service_units

name_argument = click.argument("name", required=False)


@click.group()
def supervisor() -> None:
    """Watch, restart or switch off the daemon behind a fail-closed gate."""


supervisor.add_command(add)


def _name(invocation: Invocation, name: str | None, stay_here: bool = False) -> str:
    """Without `--host`, one in this machine's config is meant before any other. `stay_here`: then ask no other host."""
    config = invocation.config
    is_here = any(name in (None, each.name) for each in config.supervisor)
    if not invocation.named_hosts and (is_here or not config.host):
        invocation.one_host = stay_here
        return find_supervisor(config, name).name
    return supervisor_name(dict.fromkeys(each.name for each in invocation.look().supervisors), name)


@supervisor.command()
@name_argument
@click.option("--check", is_flag=True, help="Exit 3 if one is down or hung, or a host does not answer.")
@json_option
@pass_invocation
def status(invocation: Invocation, name: str | None, check: bool, as_json: bool) -> None:
    """Probe each daemon, and list the sessions under its gate."""
    if name is not None:
        _name(invocation, name)
    snapshot = invocation.look()
    found = [each for each in snapshot.supervisors if name in (None, each.name)]
    drafts = [] if name else snapshot.suggestions
    if as_json:
        print_json(status_json(found, drafts))
    else:
        print_status(found, drafts, invocation.paths.config_file, snapshot)
    if check and (any(each.failing for each in found) or any(host.down for host in snapshot.hosts)):
        raise click.exceptions.Exit(3)


@supervisor.command()
@name_argument
@click.option("--force", is_flag=True, help="Restart it even if it passes its probe.")
@click.option("--resume", is_flag=True, help="Then wake the sessions that gave up.")
@reason_option
@yes_option
@pass_invocation
def restart(invocation: Invocation, name: str | None, force: bool, resume: bool, reason: str, yes: bool) -> None:
    """Start the daemon from outside, after stopping a hung one.

    Its output goes to supervisors/NAME.log in the state folder, and secrets there are masked only when shown. A restart
    moves a log of over 5 MB aside, and nothing trims it in between.
    """
    name = _name(invocation, name, stay_here=True)
    act(invocation, "supervisor-restart", lambda _: Restart(name, force, reason), yes)
    snapshot = invocation.look()
    meant = (name, host_of_supervisor(snapshot, name, invocation.usual_host))
    for session in next((each.gave_up for each in snapshot.supervisors if (each.name, each.host) == meant), []):
        try:
            _offer_resume(invocation, find_session(snapshot, session), resume, yes)
        except GatewatchError as error:
            say(f"Not resumed: {error}")
        except click.exceptions.Exit:
            continue  # It has said why that one did not wake, and the others may.


def _offer_resume(invocation: Invocation, session: Session, wanted: bool, yes: bool) -> None:
    """`--yes` answers for the restart alone; it wakes nobody."""
    if wanted or (not yes and sys.stdin.isatty()):
        say()
        carry_out(invocation, invocation.host.plan(Resume(session.id)), yes)
    else:
        say(f"{session.title} gave up, and its turn has ended: {invocation.again(f'resume {session.short_id}')}")


@supervisor.command()
@name_argument
@click.option("--lines", "-n", type=click.IntRange(min=1), default=50, show_default=True, help="Lines of output.")
@json_option
@pass_invocation
def logs(invocation: Invocation, name: str | None, lines: int, as_json: bool) -> None:
    """Show each try at starting the daemon, and its output."""
    query = SupervisorLogs(_name(invocation, name, stay_here=True), lines)
    found = invocation.host.ask(query)
    if as_json:
        print_json(msgspec.structs.asdict(found) | {"starts": list(map(start_json, found.starts))})
    else:
        say("\n".join(log_lines(found, time.time())))


@supervisor.command()
@name_argument
@click.option("--session", "sessions", multiple=True, help="In this session. Repeatable.")
@click.option("--all", "everywhere", is_flag=True, help="In all sessions.")
@click.option("--for", "seconds", type=DURATION, help="How long it stays off.  [default: 10m]")
@reason_option
@wait_option
@yes_option
@pass_invocation
def disable(
    invocation: Invocation,
    name: str | None,
    sessions: tuple[str, ...],
    everywhere: bool,
    seconds: float | None,
    reason: str,
    wait: float | None,
    yes: bool,
) -> None:
    """Switch the daemon's gate off for a time, in one session or in all."""
    if bool(sessions) == everywhere:
        raise UsageError("give either --session SESSION or --all")
    invocation.about = list(sessions)
    found = _name(invocation, name, stay_here=everywhere)

    def request(snapshot: Snapshot) -> Disable:
        ids = list(dict.fromkeys(find_session(snapshot, text).id for text in sessions))
        return Disable(found, None if everywhere else ids, DEFAULT_SECONDS if seconds is None else seconds, reason)

    act(invocation, "disable", request, yes, wait)


@supervisor.command()
@name_argument
@click.option("--session", help="In this session alone.")
@click.option("--all", "everywhere", is_flag=True, help="In all sessions, which is the default.")
@yes_option
@pass_invocation
def enable(invocation: Invocation, name: str | None, session: str | None, everywhere: bool, yes: bool) -> None:
    """Switch the daemon's gate on again."""
    if session is not None and everywhere:
        raise UsageError("give --session or --all, not both")
    invocation.about = [session] if session else []
    name = _name(invocation, name)

    def request(snapshot: Snapshot) -> Enable:
        return Enable(name, None if session is None else find_session(snapshot, session).id)

    act(invocation, "supervisor-enable", request, yes)


@supervisor.command()
@name_argument
@click.option("--install", is_flag=True, help="Write it, enable it and start it.")
@click.option("--manager", type=click.Choice(["systemd", "launchd"]), help="Print it for this service manager.")
@yes_option
@pass_invocation
def service(
    invocation: Invocation, name: str | None, install: bool, manager: service_units.Manager | None, yes: bool
) -> None:
    """Print or install a systemd user unit or a launchd agent for the daemon.

    systemd restarts it after a crash, and starts it at boot. launchd restarts it too, but runs it only while you are
    logged in. It gets your current PATH.
    """
    found, native = _name(invocation, name, stay_here=True), service_units.native_manager()
    if install and manager not in (None, native):
        raise UsageError(f"this machine uses {native}; leave out --install to print the {manager} file")
    if install:
        act(invocation, "supervisor-service", lambda _: InstallSupervisor(found), yes)
        return
    if invocation.usual_host or all(each.name != found for each in invocation.config.supervisor):
        raise UsageError(f"{found} is on another host; print its unit there, or add --install")
    config = find_supervisor(invocation.config, found)
    unit, manager = service_for(invocation.paths, config), manager or native
    click.echo(service_units.render(unit, manager), nl=False)
    path = service_units.unit_path(invocation.paths, unit.name, manager)
    say(f"--install writes this to {path}, makes {unit.log.parent}, and starts it.", err=True)
