"""`gatewatch demo`."""

import os

import click
from msgspec.structs import replace

from gatewatch.cli.dashboard import show
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.config.load import load_config


@click.command()
@pass_invocation
def demo(invocation: Invocation) -> None:
    """Open the dashboard on a simulated night, in a temporary folder.

    Stand-ins write the transcripts and run real hook scripts. They have no terminal, so they cannot be interrupted or
    attached to. Of your own config, only [keys] carries over. The folder is removed when the demo ends.
    """
    play_demo(invocation)


def play_demo(invocation: Invocation) -> None:
    from gatewatch.demo.stage import demo_environment, simulated_night

    keys = invocation.config.keys
    with simulated_night() as paths:
        os.environ["PATH"] = demo_environment(paths.home)["PATH"]  # A form may name the demo's daemon.
        show(paths, replace(load_config(paths.config_file), keys=keys), invocation.read_only, demo=True)
