"""`gatewatch` with no command."""

from gatewatch.cli.invocation import Invocation


def open_dashboard(invocation: Invocation) -> None:
    paths, config = invocation.paths, invocation.config  # A wrong config is reported before Textual is loaded.

    from gatewatch.tui.app import run_dashboard

    if run_dashboard(paths, config, read_only=invocation.read_only):
        from gatewatch.cli.demo import play_demo

        play_demo(invocation)
