"""`gatewatch` with no command."""

import gc

from gatewatch.cli.invocation import Invocation
from gatewatch.config import Config
from gatewatch.paths import Paths
from gatewatch.tui.terminal import require_terminal


def show(paths: Paths, config: Config, read_only: bool, demo: bool = False) -> bool:
    """Returns whether the operator asked for the demo."""
    require_terminal(paths)
    # What the imports make lasts for the whole run, so searching it for cycles would only delay the first frame.
    gc.disable()
    from gatewatch.hosts.local import open_host
    from gatewatch.tui.app import run_dashboard

    gc.freeze()
    gc.enable()
    return run_dashboard(open_host(paths, config, read_only), paths, config, read_only, demo)


def open_dashboard(invocation: Invocation) -> None:
    if show(invocation.paths, invocation.config, invocation.read_only):
        from gatewatch.cli.demo import play_demo

        play_demo(invocation)
