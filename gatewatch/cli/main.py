"""The `gatewatch` command. The dashboard and `status` import no other command, to keep their start fast."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any

import click

from gatewatch import __version__
from gatewatch.agents.registry import AGENTS
from gatewatch.cli.invocation import Invocation
from gatewatch.errors import GatewatchError
from gatewatch.text import clean

_PATH = click.Path(path_type=Path, allow_dash=True, readable=False)


def _with_shared_flags(command: click.Command) -> click.Command:
    """Let the flags of `gatewatch` itself follow the command's name too."""
    taken = {name for parameter in command.params for name in parameter.opts}
    for shared in cli.params:
        if shared.expose_value and isinstance(shared, click.Option) and taken.isdisjoint(shared.opts):
            flag = copy(shared)
            flag.hidden, flag.expose_value, flag.callback = True, False, _take_shared_flag
            command.params.append(flag)
    for subcommand in getattr(command, "commands", {}).values():
        _with_shared_flags(subcommand)
    return command


def _take_shared_flag(ctx: click.Context, flag: click.Parameter, value: Any) -> None:
    root = ctx.find_root()
    if value and flag.name and not ctx.resilient_parsing:
        root.params[flag.name] = root.params[flag.name] + value if flag.multiple else value
        root.obj.use(**root.params)


def _folder_options(command: Callable[..., None]) -> Callable[..., None]:
    for agent in reversed(AGENTS):
        text = f"A folder of {agent.title}, such as ~/{agent.default_dir}. Repeatable."
        command = click.option(agent.dir_flag, agent.dirs_key, type=_PATH, multiple=True, help=text)(command)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from gatewatch.cli.commands import COMMANDS

        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from gatewatch.cli.status import status

        if cmd_name == status.name:
            return _with_shared_flags(status)
        from gatewatch.cli.commands import COMMANDS

        return _with_shared_flags(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GatewatchError as error:
            click.echo(f"gatewatch: {clean(str(error))}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gatewatch", message="%(prog)s %(version)s")
@click.option("--config", "config_file", type=_PATH, help="Config file to use.")
@_folder_options
@click.option(
    "--stream-log",
    "stream_logs",
    type=_PATH,
    multiple=True,
    help="Output of a headless run (stream-json): a file, a folder, or - for standard input. Repeatable.",
)
@click.option(
    "--host",
    "named_hosts",
    metavar="NAME_OR_SSH_TARGET",
    multiple=True,
    help="Only this [[host]], or `local`. Any other name is an ssh destination, added for this run. Repeatable.",
)
@click.option("--read-only", is_flag=True, help="Watch only; remove every action.")
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """Find and release stuck gates around coding agents. With no command, open the dashboard."""
    ctx.obj = Invocation(**options)
    ctx.call_on_close(ctx.obj.close)
    if ctx.invoked_subcommand is None:
        from gatewatch.cli.dashboard import open_dashboard

        open_dashboard(ctx.obj)


def main() -> None:
    # The engine makes many objects and few cycles, so the default search for cycles is mostly waste.
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        cli(prog_name="gatewatch")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
