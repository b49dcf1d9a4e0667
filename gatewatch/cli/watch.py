"""`gatewatch watch`."""

import os
import signal
import threading
from collections.abc import Generator
from contextlib import closing
from importlib.resources import files
from itertools import chain
from typing import cast

import click

from gatewatch.cli.confirm import carry_out
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import say
from gatewatch.control.requests import InstallWatcher
from gatewatch.errors import UsageError
from gatewatch.hosts.fleet.choice import choose
from gatewatch.hosts.queries import PolicyWarnings
from gatewatch.model.snapshot import Snapshot
from gatewatch.system import service_units
from gatewatch.system.watch_unit import watch_service
from gatewatch.text import plural

_METRICS = "127.0.0.1:9466"


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Log JSON lines.")
@click.option(
    "--metrics", metavar="[[HOST:]PORT]", is_flag=False, flag_value=_METRICS,
    help=f"Serve Prometheus metrics, at {_METRICS} unless told otherwise.",
)  # fmt: skip
@click.option("--print-rules", is_flag=True, help="Print example Prometheus alert rules, and exit.")
@click.option("--print-unit", is_flag=True, help="Print a service unit that runs this command, and exit.")
@click.option("--install-unit", is_flag=True, help="Install and start that unit, and exit.")
@click.option("--manager", type=click.Choice(["systemd", "launchd"]), help="The unit's kind. [default: this system's]")
@pass_invocation
def watch(
    invocation: Invocation,
    as_json: bool,
    metrics: str | None,
    print_rules: bool,
    print_unit: bool,
    install_unit: bool,
    manager: service_units.Manager | None,
) -> None:
    """Watch with no screen: log findings, send alerts and apply policies."""
    if print_rules + print_unit + install_unit > 1:
        raise UsageError("--print-rules, --print-unit and --install-unit exclude each other; give one")
    if print_rules:
        click.echo(files("gatewatch.watch").joinpath("rules.yml").read_text(), nl=False)
    elif print_unit or install_unit:
        arguments, manager = _service_arguments(invocation, as_json, metrics), manager or service_units.native_manager()
        _warn_of_links(invocation)
        if print_unit:
            click.echo(service_units.render(watch_service(invocation.paths, arguments), manager), nl=False)
        else:
            _install(invocation, InstallWatcher(arguments, manager))
    elif manager:
        raise UsageError("--manager goes with --print-unit or --install-unit")
    else:
        _run(invocation, as_json, metrics)


def _run(invocation: Invocation, as_json: bool, metrics: str | None) -> None:
    # A handler must take no lock that the interrupted code may hold, so it only leaves a mark.
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: signals.append(number))

    from gatewatch.alerts.endpoints import open_endpoints
    from gatewatch.config.live import LiveConfig
    from gatewatch.hosts.fleet.fleet import Fleet
    from gatewatch.hosts.local import open_host
    from gatewatch.system.event_log import Log
    from gatewatch.watch.metrics import parse_address
    from gatewatch.watch.reloads import Reloads
    from gatewatch.watch.runner import Runner

    paths, config, log = invocation.paths, invocation.config, Log(_write, as_json)
    address = None if metrics is None else parse_address(metrics)
    endpoints = open_endpoints(paths, config)
    live, stop = LiveConfig(paths, config, invocation.load_again), threading.Event()
    why_off = _why_no_policies(invocation)
    local = open_host(paths, config, invocation.read_only, live)
    invocation.host = Fleet(local, invocation.named_hosts)
    reloads = Reloads(live, log, why_off)
    # Closing it ends the engine's thread, which must happen before the host is closed.
    with closing(cast(Generator[Snapshot, None, None], invocation.host.follow(stop))) as snapshots:
        snapshot = next(snapshots)
        warnings = _preflight(invocation)
        with closing(Runner(local, paths, config, endpoints, log, read_only=bool(why_off))) as runner:
            url = runner.serve_metrics(*address) if address else None
            policies = plural(0 if why_off else len(config.policy), "policy", "policies")
            hosts = [state.name for state in snapshot.hosts]
            places = [*local.snapshot.searched * snapshot.has_local, *(f"host {name}" for name in hosts)]
            plan = f"Watching {', '.join(places)}, with {plural(len(endpoints), 'alert URL')} and {policies}."
            log("start", plan + (f" Metrics are at {url}" if url else ""), metrics=url, hosts=hosts)
            for warning in warnings:
                log("notice", warning, level="warning")
            for latest in chain([snapshot], snapshots):
                own = local.snapshot  # Taken first, so that no policy sees one from after the reload that ended it.
                reloads.follow(runner, own)
                runner.observe(latest, own)
                if signals:
                    stop.set()
    log("stop", f"Stopped by {signal.Signals(signals[0]).name}.")


def _write(line: str) -> None:
    """Unbuffered, so that a line that could not be written does not fail the exit."""
    data = f"{line}\n".encode()
    while data:
        data = data[os.write(1, data) :]


def _why_no_policies(invocation: Invocation) -> str:
    if invocation.read_only:
        return "--read-only turns the policies off."
    if not choose(invocation.config, invocation.named_hosts).local:
        return "The policies are off: they act only on this machine, which --host leaves out. Add --host local."
    return ""


def _preflight(invocation: Invocation) -> list[str]:
    if why_off := _why_no_policies(invocation):
        return [why_off] if invocation.config.policy else []
    return invocation.host.ask(PolicyWarnings())


def _warn_of_links(invocation: Invocation) -> None:
    from gatewatch.watch.service_warnings import service_warnings

    for warning in service_warnings(choose(invocation.config, invocation.named_hosts).far, os.environ):
        say(f"warning: {warning}", err=True)


def _service_arguments(invocation: Invocation, as_json: bool, metrics: str | None) -> list[str]:
    from gatewatch.watch.metrics import parse_address

    if any(str(log) == "-" for log in invocation.paths.stream_logs):
        raise UsageError("a service has no standard input; give --stream-log a file or a folder")
    if metrics is not None:
        parse_address(metrics)
    return [*invocation.flags(), "watch", *["--json"] * as_json, *([f"--metrics={metrics}"] if metrics else [])]


def _install(invocation: Invocation, request: InstallWatcher) -> None:
    from gatewatch.alerts.endpoints import open_endpoints
    from gatewatch.hosts.local import open_host

    # The unit is this machine's, whichever hosts it is to watch.
    invocation.host = open_host(invocation.paths, invocation.config, invocation.read_only)
    # What would stop the service at each start is better told now.
    open_endpoints(invocation.paths, invocation.config)
    invocation.look()
    for warning in _preflight(invocation):
        say(warning, err=True)
    carry_out(invocation, invocation.host.plan(request), yes=True)
