"""`gatewatch` with no command."""

import gc

from gatewatch.cli.invocation import Invocation


def open_dashboard(invocation: Invocation) -> None:
    paths, config = invocation.paths, invocation.config  # A wrong config is reported before Textual is loaded.

    # What the imports make lasts for the whole run, so searching it for cycles would only delay the first frame.
    gc.disable()
    from gatewatch.tui.app import run_dashboard

    gc.freeze()
    gc.enable()
    if run_dashboard(paths, config, read_only=invocation.read_only):
        from gatewatch.cli.demo import play_demo

        play_demo(invocation)
