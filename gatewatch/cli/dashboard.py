"""`gatewatch` with no command."""

import gc

from msgspec.structs import replace

from gatewatch.cli.invocation import Invocation
from gatewatch.config import Config
from gatewatch.config.live import LiveConfig, Load
from gatewatch.config.load import load_config
from gatewatch.paths import Paths
from gatewatch.tui.terminal import require_terminal


def show(
    paths: Paths,
    config: Config,
    read_only: bool,
    demo: bool = False,
    load: Load | None = None,
    hosts: tuple[str, ...] = (),
) -> bool:
    """Returns whether the operator asked for the demo. With no `load`, all but the keys follow the file."""
    require_terminal(paths)
    # What the imports make lasts for the whole run, so searching it for cycles would only delay the first frame.
    gc.disable()
    from gatewatch.hosts.fleet.fleet import Fleet
    from gatewatch.hosts.local import open_host
    from gatewatch.tui.app import run_dashboard

    gc.freeze()
    gc.enable()
    live = LiveConfig(
        paths, config, load or (lambda: (paths, replace(load_config(paths.config_file), keys=config.keys)))
    )
    return run_dashboard(Fleet(open_host(paths, config, read_only, live), hosts), live, read_only, demo)


def open_dashboard(invocation: Invocation) -> None:
    if show(
        invocation.paths,
        invocation.config,
        invocation.read_only,
        load=invocation.load_again,
        hosts=invocation.named_hosts,
    ):
        from gatewatch.cli.demo import play_demo

        play_demo(invocation)
