"""Real hook files of a client with no shell prefix, and the real shim. Sessions are made up."""

import json
import os
import subprocess
import time

from gatewatch.agents.registry import drivers
from gatewatch.collectors.wrapping import wrapped
from gatewatch.control import requests
from gatewatch.control.execute import execute
from gatewatch.hosts.planning import plan_of
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from tests.support.bench import Bench

_GEMINI_EVENTS = {"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool", "Stop": "AfterAgent"}


class WrapBench(Bench):
    def __init__(self, paths, db, project, agent):
        super().__init__(paths, db, project)
        self.agent, self.lines = agent, {}
        self.folder = paths.folders(self.driver.agent)[0]
        names = {"codex": "hooks.json", "copilot-cli": "hooks/gates.json", "gemini-cli": "settings.json"}
        self.settings = self.folder / names[agent]
        self.settings.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(project): "TRUST_FOLDER"}))

    @property
    def driver(self):
        return next(each for each in drivers(self.paths, self.config) if each.agent.name == self.agent)

    def hooks(self, wrap=True, **events):
        """One command for each event."""
        wrapper, home = self.driver.wrapper, self.paths.home
        self.lines = {event: wrapped(line, wrapper, home) if wrap else line for event, line in events.items()}
        spelt = _GEMINI_EVENTS if self.agent == "gemini-cli" else {}
        super().hooks(**{spelt.get(event, event): [line] for event, line in self.lines.items()})
        if self.agent == "codex":
            self._trust()
        self.ask(requests.Wrap([self.agent], str(self.project)))

    def _trust(self):
        from gatewatch.collectors.codex.config_files import ConfigFiles
        from gatewatch.collectors.codex.hook_table import read_entries
        from gatewatch.system.file_view import OURS

        states = (
            f'[hooks.state."{self.settings}:{entry.event_name("_")}:0:0"]\ntrusted_hash = "{entry.trust_hash()}"\n'
            for entry in read_entries(ConfigFiles(OURS).read(str(self.settings)))
        )
        (self.folder / "config.toml").write_text("".join(states))

    def session(self, name):
        """Each hook is a gate with a streak, whose key is its event."""
        setup = self.driver.collector(self.folder).setup(str(self.project), None)
        gates = [
            Gate(hook.event, hook.event, hook.command, hook.event, definition=hook,
                 **{"attribution": "named", "streak": 3} | self.gate_fields)
            for hook in setup.hooks
        ]  # fmt: skip
        fields = {"state": "working", "config_dir": str(self.folder), "started": time.time()} | self.session_fields
        session = Session(name, self.agent, str(self.project), "", gates=gates, setup=setup, **fields)
        self.driver.add_offers(session)
        return session

    def ask(self, request):
        context = self.context()
        return execute(context, plan_of(context, request))

    def payload(self, event="PreToolUse", session="one", tool_input=None, **more):
        arguments = tool_input or {"command": "ls"}
        if self.agent == "copilot-cli":
            fields = {"sessionId": session, "timestamp": 1, "cwd": "/"}
            fields |= {"toolName": "bash", "toolArgs": arguments} if "Tool" in event else {"stopReason": "end_turn"}
            fields |= {"toolResult": {"resultType": "success"}} if event == "PostToolUse" else {}
        else:
            name = _GEMINI_EVENTS[event] if self.agent == "gemini-cli" else event
            fields = {"session_id": session, "turn_id": "turn-1", "hook_event_name": name}
            fields |= {"tool_name": "Bash", "tool_input": arguments} if "Tool" in event else {}
        return json.dumps(fields | more, separators=(",", ":")).encode()

    def run(self, event, data, shell="bash", **env):
        command = [shell, "-c", self.lines[event]]
        return subprocess.run(command, input=data, capture_output=True, env=os.environ | env, cwd=self.project)

    def call(self, event="PreToolUse", shell="bash", **fields):
        return self.run(event, self.payload(event, **fields), shell)

    def verdicts(self):
        return [run.verdict for run in self.log() if run.verdict != "started"]
