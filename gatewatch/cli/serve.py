"""`serve`."""

import os
import signal
import sys

import click

from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.config import Config
from gatewatch.errors import ConfigError, UsageError


@click.command()
@click.option("--read-only", is_flag=True, help="Refuse every action. It suits a forced command in authorized_keys.")
@pass_invocation
def serve(invocation: Invocation, read_only: bool) -> None:
    """Be a host for another gatewatch, on standard input and output. It opens no port."""
    from gatewatch.config.live import LiveConfig
    from gatewatch.hosts.local import LocalHost, open_host
    from gatewatch.hosts.server import Server, own_pipes

    if sys.stdin.isatty() or sys.stdout.isatty():
        raise UsageError("serve is for another gatewatch and not for a terminal; name this machine in its [[host]]")
    if invocation.named_hosts:
        raise UsageError("serve speaks for this machine alone; leave out --host")
    read_only, (calls, news) = read_only or invocation.read_only, own_pipes()
    for name in ("TMUX", "TMUX_PANE"):  # The operator is at the other end, and in no tmux of this machine.
        os.environ.pop(name, None)
    live, problem = None, ""
    try:
        live = LiveConfig(invocation.paths, invocation.config, invocation.load_again)
        invocation.host = open_host(invocation.paths, invocation.config, read_only, live)
    except ConfigError as error:
        invocation.config, problem = Config(), str(error)
        invocation.host = LocalHost(invocation.paths, invocation.config, read_only)
    server = Server(invocation.host, calls, news, read_only, live)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: server.stop())
    server.run(problem)
