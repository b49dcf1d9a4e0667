"""What `gatewatch install` adds for waking: one script, a file that sessions watch, and two hook entries."""

from pathlib import Path

from gatewatch.agents.claude.own_scripts import older_client_in_use, write_script
from gatewatch.agents.claude.shim.entries import Addition, HookTable
from gatewatch.agents.claude.wake.offers import KNOWS_THE_EVENTS
from gatewatch.collectors.own_hooks import WAKE_NAME, WAKE_SUMMARY, wake_command
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir
from gatewatch.text import OWN_MARK

_TIMEOUT = 20


def letter_folder(paths: Paths) -> Path:
    return paths.data_dir / "wake"


def bell(paths: Paths) -> Path:
    return paths.data_dir / "gatewatch-bell"


def wake_hooks(paths: Paths) -> HookTable:
    """A session watches the bell only if it began with that hook. Every session watches its settings."""
    hook = {
        "type": "command", "command": wake_command(paths.data_dir, ""), "timeout": _TIMEOUT, "asyncRewake": True,
        "rewakeSummary": WAKE_SUMMARY, "rewakeMessage": f"{OWN_MARK} No hook has failed or refused anything.",
    }  # fmt: skip
    # The client watches each part of the matcher as a path, and then matches the changed file's name.
    matcher = f"{bell(paths)}|{bell(paths).name}"
    return {"FileChanged": [{"matcher": matcher, "hooks": [hook]}], "ConfigChange": [{"hooks": [hook]}]}


def write_wake_files(paths: Paths) -> None:
    write_script(paths, Path(__file__).with_name(WAKE_NAME))
    private_dir(letter_folder(paths))
    if not bell(paths).exists():
        bell(paths).touch(0o600)


def wake_addition(paths: Paths) -> Addition:
    hooks = {} if older_client_in_use(paths, KNOWS_THE_EVENTS) else wake_hooks(paths)
    return Addition(WAKE_NAME, hooks, lambda: write_wake_files(paths))
