"""What the shim adds to a hook call, beside the start of a bare Python."""

import json
import statistics
import subprocess
import sys
import tempfile
import time

from gatewatch.agents.claude.shim.files import PREFIX, write_scripts
from gatewatch.collectors.own_hooks import shim_check_entry
from gatewatch.control.shim.hook_list import list_hooks
from gatewatch.control.shim.scripts import shim_path
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths

_ROUNDS = 200
# Without -S, the .pth files of whatever is installed would slow the start, and flatter the shim.
_BARE_PYTHON = [sys.executable, "-I", "-S", "-c", "pass"]
_SESSION = "f3339057-13db-4110-b68c-6bd204235ff3"
_INPUT = {
    "session_id": _SESSION,
    "transcript_path": f"/home/dev/.claude/projects/-home-dev-shop/{_SESSION}.jsonl",
    "cwd": "/home/dev/shop",
    "prompt_id": "79bb12a8-f71b-494b-89fc-907d2f99981d",
    "permission_mode": "default",
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "npm test -- --run src/checkout.test.ts", "description": "Run the checkout tests"},
    "tool_use_id": "toolu_495b22fa8d8242f18097ea56",
}


def measure() -> tuple[float, float, float]:
    """Median seconds added to a logged call, of the shim check, and of a bare Python. The commands take turns."""
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "CLAUDE_PROJECT_DIR": home}
        paths, data = Paths.from_env(env), json.dumps(_INPUT).encode() + b"\n"
        write_scripts(paths)
        lines = ["true", *(f"./hook-{number}.sh" for number in range(30))]
        list_hooks(paths, (HookDef("PreToolUse", line, line, "", "user") for line in lines))
        env[PREFIX], entry = str(shim_path(paths)), shim_check_entry()
        commands = [["/bin/sh", "-c", "true"], [env[PREFIX], "true"], [entry["command"], *entry["args"]], _BARE_PYTHON]
        seconds: list[list[float]] = [[] for _ in commands]
        for _ in range(_ROUNDS):
            for command, taken in zip(commands, seconds, strict=True):
                began = time.perf_counter()
                subprocess.run(command, input=data, capture_output=True, env=env, check=True)
                taken.append(time.perf_counter() - began)
        logged = (paths.data_dir / "log/hooks.log").read_text().count("\tpass\t")
        if logged != _ROUNDS:
            raise RuntimeError(f"the shim logged {logged} of {_ROUNDS} calls")
    direct, through_shim, check, python = map(statistics.median, seconds)
    return through_shim - direct, check, python
