"""One way to run each real client that has no shell prefix, behind hooks that were wrapped as a user wraps them."""

import json
from pathlib import Path

from gatewatch.collectors.shim_log import ShimLog
from gatewatch.control.grants import journal
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.shim.rules import ANY, ShimRule, open_rules
from gatewatch.model.setup import HookDef
from gatewatch.text import OWN_MARK
from tests.support import codex_rig, copilot_rig, gemini_rig
from tests.support.rig import hooks, wait_for


class Wrapped:
    """Events have gatewatch's names. A subclass gives its client's shapes."""

    def __init__(self, root, paths, project="shop"):
        self.rig, self.root, self.paths = self.make_rig(root), root, paths
        self.project = self.rig.project(project)

    def run(self, *arguments):
        done = self.rig.gatewatch(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def wrap(self, bodies):
        """Installs a script for each event, or several by their names, and pastes what `wrap` prints for them."""
        named = {event: {f"check-{event}": body} if isinstance(body, str) else body for event, body in bodies.items()}
        script = self.rig.hook_script
        self.write_hooks(
            {event: [script(f"{n}.sh", body) for n, body in each.items()] for event, each in named.items()}
        )
        (printed,) = json.loads(self.run("wrap", self.agent, "--json"))["agents"]
        lines = {event: [hook["command"] for hook in printed["hooks"] if hook["event"] == event] for event in bodies}
        self.write_hooks(lines, trusted=True)

    def switched(self, event, test="test -e"):
        """A gate that refuses with the words `No EVENT` while the file of that name exists, or once with `rm`."""
        refusal = self.refusal(event, f"No {event}")
        return f"cat >/dev/null; {test} {self.root}/{event} 2>/dev/null || exit 0; echo '{refusal}'"

    def leave_note(self, event, uses):
        """For any session and any turn, so that it can be there before the client starts."""
        hook = HookDef(event, str(self.root / f"check-{event}.sh"), "", "", "user")
        words = f"{OWN_MARK} {uses} at {event}"
        entry = new_entry("note", None, event, 600, "", once=True, wrapped=True)
        journal.save(self.paths, entry)
        open_rules(self.paths, entry, [ShimRule("note", hook, ANY, uses=uses, value=words, extra=words)])
        return words

    def shut(self, *events):
        for event in events:
            (self.root / event).touch()

    def pause(self, name):
        """A tool call that lasts until `go_on`."""
        return self.shell(f"touch {name}.waits; while [ ! -e {name}.go ]; do sleep 0.1; done")

    def paused(self, name):
        assert wait_for((self.project / f"{name}.waits").exists, 90), (self.root / f"{name}.out").read_text()

    def go_on(self, name):
        (self.project / f"{name}.go").touch()

    def start(self, play, steps, resumes=""):
        return self.rig.start(self.project, play, steps, *(self.resuming(resumes) if resumes else ()))

    def session(self, play, condition=bool):
        def found():
            seen[:] = self.rig.sessions()
            return next((each for each in seen if f"[play:{play}]" in (each["task"] or "") and condition(each)), None)

        seen = []
        assert wait_for(found, 90), seen
        return next(each for each in seen if f"[play:{play}]" in (each["task"] or ""))

    def verdicts(self, event):
        log = ShimLog(self.paths)
        runs = [log.parse(path, line) for path in log.files() for line in Path(path).read_bytes().splitlines()]
        return [run.verdict for run in runs if run.event == event and run.verdict != "started"]

    def audit(self, action):
        return [row for row in json.loads(self.run("audit", "--json"))["audit"] if row["action"] == action]


class WrappedCodex(Wrapped):
    agent, make_rig = "codex", codex_rig.CodexRig
    say, shell = staticmethod(codex_rig.say), staticmethod(codex_rig.shell)

    def refusal(self, event, reason):
        return json.dumps({"decision": "block", "reason": reason})

    def write_hooks(self, commands, trusted=False):
        table = {event: hooks(event, *lines)[event] for event, lines in commands.items()}
        (self.rig.home / "hooks.json").write_text(json.dumps({"hooks": table}))
        if trusted:
            self.rig.install_hooks(self.project, table)

    def start(self, play, steps, resumes=""):
        model = codex_rig.CODE_MODE if play == "parent" else codex_rig.DIRECT  # Only that one has subagents.
        return self.rig.start(self.project, play, steps, *(("resume", resumes) if resumes else ()), model=model)

    def delegate(self, play):
        spawn = codex_rig.function("spawn_agent", "collaboration", task_name="helper", message=f"[play:{play}]")
        return [*map(codex_rig.reply, (spawn, codex_rig.function("wait_agent", "collaboration", timeout_ms=200_000)))]


class WrappedCopilot(Wrapped):
    agent, make_rig = "copilot-cli", copilot_rig.CopilotRig
    say, shell = staticmethod(copilot_rig.say), staticmethod(copilot_rig.shell)
    names = {
        "PreToolUse": "preToolUse", "PostToolUse": "postToolUse", "Stop": "agentStop", "SubagentStop": "subagentStop",
        "UserPromptSubmit": "userPromptSubmitted",
    }  # fmt: skip

    def refusal(self, event, reason):
        deny = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return json.dumps(deny if event == "PreToolUse" else {"decision": "block", "reason": reason})

    def write_hooks(self, commands, trusted=False):
        table = {
            self.names.get(event, event): [*map(copilot_rig.command_hook, lines)] for event, lines in commands.items()
        }
        self.rig.install_hooks(None, table)

    def resuming(self, session):
        return (f"--resume={session}",)

    def delegate(self, play):
        return [copilot_rig.delegate(play)]


class WrappedCopilotInClaudesStyle(WrappedCopilot):
    names = {}


class WrappedGemini(Wrapped):
    agent, make_rig = "gemini-cli", gemini_rig.GeminiRig
    say, shell = staticmethod(gemini_rig.say), staticmethod(gemini_rig.shell)
    names = {
        "PreToolUse": "BeforeTool", "PostToolUse": "AfterTool", "Stop": "AfterAgent", "UserPromptSubmit": "BeforeAgent",
    }  # fmt: skip

    def refusal(self, event, reason):
        return json.dumps({"decision": "deny", "reason": reason})

    def write_hooks(self, commands, trusted=False):
        groups = (hooks(self.names[event], *lines) for event, lines in commands.items())
        self.rig.configure(hooks={name: group for table in groups for name, group in table.items()})

    def resuming(self, session):
        return "--resume", session

    def delegate(self, play):
        return []  # No hook is asked when its subagent stops.
