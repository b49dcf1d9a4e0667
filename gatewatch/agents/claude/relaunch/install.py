"""What `gatewatch install` adds so that a run can be started again though no gatewatch saw it."""

from pathlib import Path

from gatewatch.agents.claude.own_scripts import write_script
from gatewatch.agents.claude.shim.entries import Addition
from gatewatch.collectors.own_hooks import LAUNCH_EVENT, LAUNCH_NAME, launch_command
from gatewatch.paths import Paths

_TIMEOUT = 20


def launch_addition(paths: Paths) -> Addition:
    """Not on SessionStart, whose hooks add lines to the start of a run's stream-json output."""
    hook = {"type": "command", "command": launch_command(paths.data_dir, LAUNCH_EVENT), "timeout": _TIMEOUT}
    template = Path(__file__).with_name(LAUNCH_NAME)
    return Addition(LAUNCH_NAME, {LAUNCH_EVENT: [{"hooks": [hook]}]}, lambda: write_script(paths, template))
