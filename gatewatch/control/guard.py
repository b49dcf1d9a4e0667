"""Tells whether a watched agent is the one who asks.

This stops an agent from helping itself. It is no boundary against a hostile process of the same user.
"""

import os

import psutil

from gatewatch.collectors.claude.registry import Registry
from gatewatch.control.plan import Context
from gatewatch.control.shim_files import installations

# What clients put in the environment of their tools. It survives `setsid` and `nohup`, which ancestry does not.
_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
_PID_VARIABLE = "CLAUDE_PID"


def _agents(context: Context) -> dict[str, int]:
    """Pids by session id. Flags cannot hide a folder that the config names or that has this shim installed."""
    paths = context.paths
    agents = {session.id: session.process.pid for session in context.snapshot.sessions if session.process}
    configured = (paths.config_file.parent / os.path.expanduser(name) for name in context.config.sources.claude_dirs)
    for folder in {*paths.claude_dirs, *configured, *installations(paths)}:
        agents |= {found.session: found.process.pid for found in Registry(str(folder), ()).presences() if found.process}
    return agents


def calling_agent(context: Context) -> str | None:
    """The session from whose process this one descends, if any."""
    lineage = {os.environ.get(_PID_VARIABLE), *(str(ancestor.pid) for ancestor in psutil.Process().parents())}
    named = {os.environ.get(name) for name in _SESSION_VARIABLES}
    return next((session for session, pid in _agents(context).items() if str(pid) in lineage or session in named), None)
