"""Whether the shim can act on a session, and if not, why."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from gatewatch.agents.claude.shim.files import PREFIX, is_a_shim, shim_for
from gatewatch.agents.claude.shim.neighbours import neighbour
from gatewatch.agents.claude.shim.sharing import share_of, user_prefix
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.control.shim.scripts import can_run, shim_path
from gatewatch.control.shim.served import read_script
from gatewatch.masking import mask
from gatewatch.model.process import FILES_UNSEEN
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign, session_view
from gatewatch.text import one_line


class ShimStatus(NamedTuple):
    state: Literal["installed", "absent", "missing", "overridden", "unreachable", "withheld"]
    """`withheld` is absent where installing could harm another side, so that no action does it on its way."""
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
    folder, named = Path(session.config_dir), user_prefix(session.setup, session.config_dir)
    own_path = prefix and Path(prefix.value) in (shim_path(paths), shim_for(paths, folder))
    share = share_of(paths, folder, prefix.value if prefix and own_path else named)
    if share.clash:
        return ShimStatus("withheld", share.clash.reason)
    if prefix and share.serves_us:
        if can_run(prefix.value):
            return ShimStatus("installed")
        return ShimStatus("missing", f"{prefix.value} is missing or cannot run, so no shell hook runs")
    if own_path or share.folders[1:]:
        return ShimStatus("absent", "the shim serves only another gatewatch so far")
    if prefix and prefix.source not in (user_settings, "environment"):
        return ShimStatus("overridden", f"{PREFIX} in {prefix.source} overrides the shim; take it out of there")
    if session.setup.files and user_settings not in session.setup.files:
        return ShimStatus("overridden", "the client was started with --setting-sources that leave out `user`")
    if named != share.prefix and (sign := neighbour(paths, session)):
        return ShimStatus("withheld", not_installed(share.prefix, sign))
    return ShimStatus("absent", "the shim is not installed")


def not_installed(shim: str, sign: str) -> str:
    return (
        f"the shim is not installed, and a container, its host or another machine may share the settings "
        f"({one_line(sign)}). Its calls would be refused unless it sees {shim}. If nothing shares them, run "
        "`gatewatch install`. Otherwise run it on the host, and mount the shim's folder in each container at the "
        "host's path too"
    )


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
        named = user_prefix(session.setup, session.config_dir)
        used = read_script(shim).folder_used(view) if is_a_shim(named) else ""
        shared = view.shares(str(shim)) and view.shares(str(paths.data_dir))
        return ours and shared and (not used or view.shares(used, str(paths.data_dir)))
    return False


def has_run(paths: Paths, session: Session) -> bool:
    return ShimLog(paths).mentions(session.id)


def may_stay_unshimmed(paths: Paths, session: Session) -> bool:
    """In a container the shim may run, but cannot tell by a pid whether a call outside has ended."""
    if is_foreign(session) or shim_status(paths, session).state in ("overridden", "unreachable", "withheld"):
        return True
    return bool(veto_hooks(session)) and not has_run(paths, session)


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
