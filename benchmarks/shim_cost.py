"""All that gatewatch adds to a hook call, beside a bare `sh -c :`."""

import json
import shlex
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import GATEWATCH, Figure, scratch_env
from gatewatch.agents.claude.shim.files import PREFIX
from gatewatch.collectors.shim_log import log_folder
from gatewatch.paths import Paths

_ROUNDS, _TARGET = 200, 5
_TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolBatch")
_SESSION = "f3339057-13db-4110-b68c-6bd204235ff3"
_INPUT = {
    "session_id": _SESSION,
    "transcript_path": f"/home/dev/.claude/projects/-home-dev-shop/{_SESSION}.jsonl",
    "cwd": "/home/dev/shop",
    "prompt_id": "79bb12a8-f71b-494b-89fc-907d2f99981d",
    "permission_mode": "default",
    "effort": {"level": "medium"},
    "model": "claude-opus-5-6",
    "context_window": {"context_window_size": 1000000},
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "npm test -- --run src/checkout.test.ts", "description": "Run the checkout tests"},
    "tool_use_id": "toolu_495b22fa8d8242f18097ea56",
}
_DENY = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "Lint first."}
_SILENT, _PRINTS = ":", f"echo {shlex.quote(json.dumps({'hookSpecificOutput': _DENY}))}"
_FLOOR = '#!/bin/bash -p\n/bin/sh -c "$1"\nexit\n'
"""The least that a Bash script can do and still see how the hook ends."""

Command = list[str]


def _shell(line: str) -> Command:
    return ["/bin/sh", "-c", line]


def _prefixed(prefix: Path | str, line: str) -> Command:
    """As Claude Code starts a hook where it has a shell prefix."""
    return _shell(shlex.join([str(prefix), line]))


def _write_hooks(file: Path, lines: list[str]) -> None:
    file.parent.mkdir(parents=True)
    entries = [{"type": "command", "command": line} for line in lines]
    file.write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": entries}]}}))


def _own_entries(settings: dict[str, Any], theirs: list[str]) -> list[Command]:
    """What `install` has added to each tool call."""
    groups = (group for event in _TOOL_EVENTS for group in settings["hooks"].get(event, ()))
    return [
        [shutil.which(entry["command"]) or "", *entry["args"]]
        if "args" in entry
        else _prefixed(settings["env"][PREFIX], entry["command"])
        for group in groups
        for entry in group["hooks"]
        if entry["command"] not in theirs
    ]


def _take_turns(commands: dict[str, list[Command]], env: dict[str, str]) -> dict[str, float]:
    """The median milliseconds of each."""
    job = {"commands": commands, "rounds": _ROUNDS, "input": json.dumps(_INPUT, separators=(",", ":")) + "\n"}
    timer = [sys.executable, "-I", "-S", str(Path(__file__).with_name("turns.py"))]
    done = subprocess.run(timer, input=json.dumps(job), env=env, stdout=subprocess.PIPE, text=True, check=True)
    return {name: 1000 * statistics.median(seconds) for name, seconds in json.loads(done.stdout).items()}


def shim(folder: Path) -> Iterator[Figure]:
    home = folder / "shim"
    env, theirs = scratch_env(home, home / ".claude"), [_SILENT, _PRINTS, *(f"./hook-{n}.sh" for n in range(30))]
    _write_hooks(home / ".claude/settings.json", theirs)
    _write_hooks(home / ".codex/hooks.json", [_SILENT])
    subprocess.run([*GATEWATCH, "install", "--yes"], env=env, cwd=home, capture_output=True, check=True)
    wrap = subprocess.run([*GATEWATCH, "wrap", "codex", "--json"], env=env, cwd=home, capture_output=True, check=True)
    wrapped = json.loads(wrap.stdout)["agents"][0]["hooks"][0]["command"]
    settings = json.loads((home / ".claude/settings.json").read_text())
    prefix, entries, floor = settings["env"][PREFIX], _own_entries(settings, theirs), home / "floor.sh"
    floor.write_text(_FLOOR)
    floor.chmod(0o755)
    commands = {
        "bare": [_shell(_SILENT)],
        "silent": [_prefixed(prefix, _SILENT)],
        "entries": entries,
        "prints directly": [_shell(_PRINTS)],
        "prints": [_prefixed(prefix, _PRINTS)],
        "login shell": [["/bin/bash", "-c", _SILENT]],
        "wrapped": [["/bin/bash", "-c", wrapped]],
        "floor": [_prefixed(floor, _SILENT)],
        "empty entries": [[*entry[:-1], ":"] for entry in entries],
    }
    taken = _take_turns(commands, env | settings["env"] | {"CLAUDE_PROJECT_DIR": str(home), "SHELL": "/bin/bash"})
    log = (log_folder(Paths.from_env(env)) / "hooks.log").read_text()
    if (logged := (log.count("\tpass\t"), log.count("\tblock\t"))) != (2 * _ROUNDS, _ROUNDS):
        raise RuntimeError(f"the shim logged {logged} passes and blocks in {_ROUNDS} rounds")

    def figure(what: str, parts: list[str], without: str = "", target: int = 0) -> Figure:
        added, bare = sum(taken[part] for part in parts) - taken.get(without, 0), taken["bare"]
        measured, met = f"{added:.1f} ms, {added / bare:.1f}x", not target or added <= target * bare
        return Figure(what, measured, f"{bare:.2f} ms", f"{target}x" if target else "", met)

    yield figure("Added to a hook call, check included", ["silent", "entries"], "bare", _TARGET)
    yield figure("Of that, the shim", ["silent"], "bare")
    yield figure("Of that, the check", ["entries"])
    yield figure("An empty Bash shim and an empty check", ["floor", "empty entries"], "bare")
    yield figure("Added to a hook that prints JSON", ["prints", "entries"], "prints directly", _TARGET)
    yield figure("Added to a wrapped hook", ["wrapped"], "login shell", _TARGET)
