"""Whether the shim can act on a session, and if not, why."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from gatewatch.agents.claude.shim.files import PREFIX, can_run, shim_for, shim_path
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.masking import mask
from gatewatch.model.process import FILES_UNSEEN
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign, session_view


class ShimStatus(NamedTuple):
    state: Literal["installed", "absent", "missing", "overridden", "unreachable"]
    cause: str = ""
    """Why it is not `installed`."""


def shim_status(paths: Paths, session: Session) -> ShimStatus:
    """What the session's settings say. `has_run` tells whether the client has obeyed them."""
    if not session.config_dir:
        return ShimStatus("unreachable", "the session's config folder is not watched; name it with --claude-dir")
    if is_foreign(session) and not _shares_the_shim(paths, session):
        return ShimStatus("unreachable", "the shim's grants are not known to reach it")
    prefix = session.setup.env.get(PREFIX)
    user_settings = os.path.join(session.config_dir, "settings.json")
    if prefix and Path(prefix.value) in (shim_path(paths), shim_for(paths, Path(session.config_dir))):
        if can_run(prefix.value):
            return ShimStatus("installed")
        return ShimStatus("missing", f"{prefix.value} is missing or cannot run, so no shell hook runs")
    if prefix and prefix.source not in (user_settings, "environment"):
        return ShimStatus("overridden", f"{PREFIX} in {prefix.source} overrides the shim; take it out of there")
    if session.setup.files and user_settings not in session.setup.files:
        return ShimStatus("overridden", "the client was started with --setting-sources that leave out `user`")
    return ShimStatus("absent", "the shim is not installed")


def _shares_the_shim(paths: Paths, session: Session) -> bool:
    """The shim must be at the path that the settings name, and its data folder is private to our user."""
    settings = os.path.join(session.config_dir, "settings.json")
    if not session.alive or FILES_UNSEEN in session.setup.unseen or settings not in session.setup.files:
        return False
    if (process := session.process) is None:
        return has_run(paths, session)
    view, shim = session_view(session), shim_for(paths, Path(session.config_dir))
    with suppress(psutil.Error):
        ours = psutil.Process(process.pid).uids().effective == os.geteuid()
        return ours and view.shares(str(shim)) and view.shares(str(paths.data_dir))
    return False


def has_run(paths: Paths, session: Session) -> bool:
    return ShimLog(paths).mentions(session.id)


def veto_hooks(session: Session) -> list[HookDef]:
    """ConfigChange hooks. One that blocks makes the running client ignore a settings edit, silently."""
    return [hook for hook in session.setup.hooks if hook.event == "ConfigChange" and not hook.skipped]


def veto_warning(session: Session) -> str:
    """Empty if nothing can veto."""
    hooks = veto_hooks(session)
    if not hooks:
        return ""
    return f"a ConfigChange hook ({mask(hooks[0].command)}, in {hooks[0].source}) can veto the settings change"


def ignored_edit(session: Session) -> str:
    """For a gate that still blocks after its settings were edited."""
    veto = veto_warning(session)
    return veto and f"{veto}, and the client has ignored it; end the client and resume the session, or mend that hook"
