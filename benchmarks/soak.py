"""`make soak`: real clients under the dashboard and `watch`. Counts must equal the hooks' own, and nothing may grow."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import click
import psutil

from benchmarks.harness import GATEWATCH, Terminal
from gatewatch.cli.output import print_table
from tests.support.rig import Rig, bash, hooks, say
from tests.support.scratch import REPOSITORY

_VERSIONS = ("2.1.358", "2.1.238")
_HOOK = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/%s.sh'
_DENY = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "Not that"}
# Each gate counts its own blocks, and gives way once the `done` file exists, so that every client ends cleanly.
_COUNT = '[ -e "$CLAUDE_PROJECT_DIR/../done" ] && exit 0; echo x >> "$CLAUDE_PROJECT_DIR/%s.count"; '
_SCRIPTS = {
    "review.sh": _COUNT % "Stop" + "echo 'Review is missing' >&2; exit 2",
    "guard.sh": "grep -q forbidden || exit 0; "
    + _COUNT % "PreToolUse"
    + f"echo '{json.dumps({'hookSpecificOutput': _DENY})}'",
}
_SETTINGS = {
    "permissions": {"allow": ["Bash"], "defaultMode": "default"},
    "hooks": hooks("Stop", _HOOK % "review") | hooks("PreToolUse", _HOOK % "guard", "true"),
}
_MOST_GROWTH = 1.1


def _start_clients(rig: Rig, count: int, pause: float) -> list[Path]:
    projects = [rig.project(f"p{number}", _SETTINGS, _SCRIPTS) for number in range(count)]
    installed = rig.gatewatch("install", "--yes")
    assert installed.returncode == 0, installed.stderr
    for number, project in enumerate(projects):
        pattern = f".clients/claude-{_VERSIONS[number % 2]}/node_modules/@anthropic-ai/claude-code-*/claude"
        rig.client = [str(next(REPOSITORY.glob(pattern)))]
        steps = [say("Done.", pause), bash("echo forbidden", delay=pause), bash("true", delay=pause)]
        rig.start(project, project.name, steps * 5000)
    return projects


def _mismatches(rig: Rig, projects: list[Path]) -> tuple[int, list[str]]:
    """How many blocks the hooks counted, and each place where gatewatch differs."""
    counted = Counter({(str(p), f.stem): len(f.read_text().split()) for p in projects for f in p.glob("*.count")})
    shown: Counter[tuple[str, str]] = Counter()
    for session in rig.sessions():
        for gate in session["gates"]:
            shown[session["project"], gate["event"]] += gate["blocks"]
    refusals = json.loads(rig.gatewatch("refusals", "--json").stdout)["refusals"]
    stored = Counter((refusal["project"], refusal["event"]) for refusal in refusals)
    keys = sorted(key for key in {*counted, *shown, *stored} if not counted[key] == shown[key] == stored[key])
    return counted.total(), [f"{key}: hook {counted[key]}, status {shown[key]}, history {stored[key]}" for key in keys]


@click.command()
@click.option("--clients", default=20, type=click.IntRange(1, 50), show_default=True)
@click.option("--minutes", default=10.0, type=click.FloatRange(0.5, 60), show_default=True)
@click.option("--pause", default=1.5, show_default=True, help="Seconds that each scripted reply takes.")
def main(clients: int, minutes: float, pause: float) -> None:
    with contextlib.ExitStack() as stack:
        root = Path(tempfile.mkdtemp(prefix="gw", dir="/tmp")).resolve()
        stack.callback(shutil.rmtree, root, ignore_errors=True)
        rig = stack.enter_context(contextlib.closing(Rig([], root)))
        terminal = stack.enter_context(contextlib.closing(Terminal(GATEWATCH, rig.env)))
        watch = subprocess.Popen([*GATEWATCH, "watch"], env=rig.env, stdout=subprocess.DEVNULL)
        stack.callback(watch.kill)
        projects = _start_clients(rig, clients, pause)
        watched = {"dashboard": psutil.Process(terminal.process.pid), "watch": psutil.Process(watch.pid)}
        samples: dict[str, list[tuple[float, int]]] = {name: [] for name in watched}
        deadline = time.monotonic() + 60 * minutes
        while time.monotonic() < deadline:
            terminal.drain(2)
            rig.api.requests.clear()
            for name, process in watched.items():
                samples[name].append((process.memory_info().rss / 1e6, process.num_fds()))
        (root / "done").touch()
        while any(client.poll() is None for client in rig.started) and time.monotonic() < deadline + 120:
            terminal.drain(1)
        terminal.drain(5)
        blocks, problems = _mismatches(rig, projects)
        watch.terminate()
        problems += ["watch did not exit 0"] * bool(watch.wait(30))
    rows = []
    for name, taken in samples.items():
        fifth = len(taken) // 5
        for column, what in enumerate(("memory, MB", "open files")):
            early, late = (
                median(sample[column] for sample in part) for part in (taken[fifth : 2 * fifth], taken[-fifth:])
            )
            rows.append((name, what, f"{early:.0f}", f"{late:.0f}"))
            problems += [f"{name}: {what} grew"] * (late > early * _MOST_GROWTH)
    print_table(("PROCESS", "WHAT", "SECOND FIFTH", "LAST FIFTH"), rows)
    click.echo(
        f"{clients} clients, {minutes:g} minutes, {blocks} blocks: " + ("\n".join(problems) or "all counts match")
    )
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
