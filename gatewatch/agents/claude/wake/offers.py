"""Why no hook can wake a session."""

import os
from contextlib import suppress
from pathlib import Path

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.agents.claude.shim.entries import hooks_in, settings_file
from gatewatch.agents.claude.versions import is_older
from gatewatch.collectors.own_hooks import WAKE_NAME, runs_script
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.paths import Paths

KNOWS_THE_EVENTS = (2, 1, 146)


def is_old(session: Session) -> bool:
    return is_older(session.version, KNOWS_THE_EVENTS)


def why_no_hook(session: Session) -> str:
    """Empty if one can, once it is installed."""
    if session.process is None:
        return "its process is not known"
    if session.process.elsewhere:
        return "it runs in a container"
    if session.process.headless:
        return "it is headless, and takes its prompts from the program that started it"
    if is_old(session):
        return f"version {session.version} of the client is too old"
    if session.setup.files and os.path.join(session.config_dir, "settings.json") not in session.setup.files:
        return "the client was started with --setting-sources that leave out `user`"
    return session.setup.user_hooks_off


def has_wake_hook(paths: Paths, session: Session) -> bool:
    hooks = hooks_in(read_settings(settings_file(Path(session.config_dir))).get("hooks"))
    return any(hook.event == "ConfigChange" and runs_script(paths.data_dir, hook.command, WAKE_NAME) for hook in hooks)


def unwakeable(paths: Paths, session: Session, withheld: str) -> str:
    """For an idle session that a person could type in, and gatewatch cannot. `withheld` is why it installs nothing."""
    process = session.process
    if not process or process.headless or process.tmux:
        return ""
    with suppress(GatewatchError):
        withheld = "" if withheld and has_wake_hook(paths, session) else withheld
    cause = why_no_hook(session) or withheld
    return cause and no_way(session, cause)


def no_way(session: Session, cause: str) -> str:
    return f"no hook can wake {session.title} ({cause}), and it is in no tmux pane that shows it; use its own terminal"
