"""Each real client on one host, set up behind its gates as a user would set it up."""

import json
import shlex
import subprocess
from pathlib import Path

from benchmarks.soak.gates import FORBIDDEN, SCRIPTS, Gates
from gatewatch.paths import Paths
from tests.support import rig as claude_rig
from tests.support.rig import Json, Rig, hooks
from tests.support.scratch import REPOSITORY
from tests.support.wrapped_rigs import Wrapped, WrappedCodex, WrappedCopilot, WrappedGemini

CLAUDE_VERSIONS = ("2.1.358", "2.1.238")


class Claude:
    agent = "claude-code"
    say, shell = staticmethod(claude_rig.say), staticmethod(claude_rig.bash)

    def __init__(self, root: Path) -> None:
        self.gates, self.rig = Gates(root / "counts" / self.agent), Rig([], root)

    def set_up(self) -> None:
        """A hook that always passes stands beside the tool gate, so gatewatch must tell the two apart."""
        stop, tool = (f'"$CLAUDE_PROJECT_DIR"/.claude/hooks/{SCRIPTS[event]}.sh' for event in ("Stop", "PreToolUse"))
        settings = {
            "permissions": {"allow": ["Bash"], "defaultMode": "default"},
            "hooks": hooks("Stop", stop) | hooks("PreToolUse", tool, "true"),
        }
        scripts = {f"{SCRIPTS[event]}.sh": body for event, body in self.gates.bodies(self._refusal).items()}
        self._project = self.rig.project(self.agent, settings, scripts)
        installed = self.rig.gatewatch("install", "--yes")
        assert installed.returncode == 0, installed.stderr

    def start(self, play: str, steps: list[Json], variant: int) -> subprocess.Popen[str]:
        version = CLAUDE_VERSIONS[variant % len(CLAUDE_VERSIONS)]
        found = list(REPOSITORY.glob(f".clients/claude-{version}/node_modules/@anthropic-ai/claude-code-*/claude"))
        assert found, f"Claude Code {version} is not installed; run `make clients`"
        self.rig.client = [str(found[0])]
        return self.rig.start(self._project, play, steps)

    def _refusal(self, event: str, reason: str) -> str:
        if event == "Stop":
            return f"echo {shlex.quote(reason)} >&2; exit 2"
        deny = {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason}
        return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': deny}))}"


class WrappedClient:
    def __init__(self, kind: type[Wrapped], root: Path, paths: Paths) -> None:
        self.agent, self.say, self.shell = kind.agent, kind.say, kind.shell
        self.gates, self._wrapped = Gates(root / "counts" / self.agent), kind(root, paths, project=self.agent)
        self.rig = self._wrapped.rig

    def set_up(self) -> None:
        bodies = self.gates.bodies(lambda event, reason: f"echo {shlex.quote(self._wrapped.refusal(event, reason))}")
        scripts = {event: {f"{self.agent}-{SCRIPTS[event]}": body} for event, body in bodies.items()}
        scripts["PreToolUse"][f"{self.agent}-passes"] = "cat >/dev/null"
        self._wrapped.wrap(scripts)

    def start(self, play: str, steps: list[Json], variant: int) -> subprocess.Popen[str]:
        """Only one version is pinned, so all variants are the same."""
        return self._wrapped.start(play, steps)


Client = Claude | WrappedClient
WRAPPED = (WrappedCodex, WrappedCopilot, WrappedGemini)


def play_for(client: Client, replies: int, pause: float) -> list[Json]:
    """Rounds of a refused call, a call that runs and a try to stop. Gemini CLI ends a run that repeats a call."""
    return [
        step
        for number in range(replies // 3 + 1)
        for step in (
            client.shell(f"echo {FORBIDDEN} {number}", delay=pause),
            client.shell(f"echo allowed {number}", delay=pause),
            client.say(f"Done with part {number}.", pause),
        )
    ]
