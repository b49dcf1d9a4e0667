"""Whether the daemon that gatewatch probes is the one that a session's gate asks."""

import os

from gatewatch.config.supervisors import SupervisorConfig, expand_path
from gatewatch.model.session import Session
from gatewatch.system.file_view import is_foreign, session_view
from gatewatch.system.namespaces import shares_namespace


def reaches(config: SupervisorConfig, session: Session) -> bool:
    """A container may have a daemon of its own at the same address."""
    if not is_foreign(session):
        return True
    kind, target = config.probe_kind, config.probe_target
    if kind in ("tcp", "http") or (kind == "unix" and target.startswith("@")):
        return session.process is not None and shares_namespace("net", session.process.pid)
    # By the folder: a restart makes the socket anew, and a container that mounts it alone keeps the old one.
    return kind != "exec" and session_view(session).shares(os.path.dirname(expand_path(target)))
