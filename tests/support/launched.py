"""A headless run that gatewatch saw, played by a shell under the name `node`."""

import os
import shutil
import subprocess
import time

from gatewatch.config import Config
from gatewatch.runtime import open_engine
from tests.support.rig import wait_for
from tests.support.transcript import Transcript

# Started again, it keeps what it was given and answers its prompt.
_SCRIPT = """
[ "$2" = --resume ] || { touch up; read -r _; exit; }
printf '%s\\n' "$@" >> arguments; env > environment
cd "$CLAUDE_CONFIG_DIR"/projects/*
printf '{"type":"user","sessionId":"%s","message":{"content":"%s"}}\\n' "$3" "$(cat)" >> "$3".jsonl
"""


def ended_run(paths, project, *flags, mode="default", resets=0, **env):
    project.mkdir(exist_ok=True)
    program = shutil.copy(shutil.which("bash"), project / "node")
    (project / "cli.js").write_text(_SCRIPT)
    command = [program, project / "cli.js", "-p", "A private prompt", *flags]
    with subprocess.Popen(command, cwd=project, env=os.environ | env, stdin=subprocess.PIPE) as client:
        assert wait_for((project / "up").exists)
        run = Transcript(paths.claude_dirs[0], project, start=time.time() - 1)
        run.user("A private prompt", permissionMode=mode, promptSource="sdk").register(client.pid, entrypoint="sdk-cli")
        engine = open_engine(paths, Config())
        engine.refresh()
        engine.close()
    (paths.claude_dirs[0] / f"sessions/{client.pid}.json").unlink()
    if not resets:
        return run.say()
    error = {"isApiErrorMessage": True, "quotaLimits": {"resetsAt": resets}}
    return run.add("assistant", message={"content": "You've hit your limit"}, **error)
