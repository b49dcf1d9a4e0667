"""Notes how a headless run was started, while its process is there to be read."""

import os

import psutil

from gatewatch.agents.claude.relaunch.environment import split_environment
from gatewatch.agents.claude.relaunch.flags import kept_flags
from gatewatch.agents.claude.relaunch.launches import Launch, read_launch, write_launch
from gatewatch.agents.claude.relaunch.rules import rules_now
from gatewatch.agents.registry import AGENTS
from gatewatch.collectors.claude.hosting import is_hosted
from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths
from gatewatch.system.confinement import confinement, umask
from gatewatch.system.liveness import running, runs, start_time
from gatewatch.system.processes import command_line, environment, program_path, working_folder

_RUNTIMES = ("node", "bun")


def note_launch(paths: Paths, session: str, client: psutil.Process, config_dir: str) -> None:
    """Once for each process. One that ends while it is read leaves nothing."""
    known, started = read_launch(paths, session), start_time(client)
    if known and known.pid == client.pid and running(known.pid, known.started):
        return
    try:
        launch = _read(paths, client, Launch(client.pid, started, config_dir=config_dir), session)
    except GatewatchError as cause:
        launch = Launch(client.pid, started, str(cause))
    if runs(client):
        write_launch(paths, session, launch)


def _read(paths: Paths, client: psutil.Process, launch: Launch, session: str) -> Launch:
    words, env, program = command_line(client), environment(client), program_path(client)
    launch.folder, launch.confinement, launch.umask = working_folder(client), confinement(client), umask(client)
    if not (words and env and program and launch.folder):
        raise GatewatchError("its command line or its environment could not be read")
    if is_hosted(env.get("CLAUDE_CODE_ENTRYPOINT", "")):
        raise GatewatchError("another program drove it, and may have had gates of its own")
    if any(env.get(name) not in (None, "", session) for agent in AGENTS for name in agent.session_env):
        raise GatewatchError("another agent started it, and it may have been under that agent's limits")
    script = words[1:2] if os.path.basename(program) in _RUNTIMES else []
    launch.program, launch.flags = [program, *script], kept_flags(words[1 + len(script) :])
    launch.salt = os.urandom(8).hex()
    launch.env, launch.secrets = split_environment(env, launch.salt)
    launch.allowed, launch.forbidden = rules_now(paths, launch)
    return launch
