import json
import os
import subprocess
import time
from contextlib import closing
from dataclasses import replace

import pytest
from msgspec import structs

from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.config import Config
from gatewatch.control.actions import plan_bypass, plan_install
from gatewatch.control.execute import execute
from gatewatch.control.grants import journal
from gatewatch.control.plan import Context
from gatewatch.control.upkeep import Upkeep
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import audit
from gatewatch.store.database import connect


class Bench:
    """Real settings files and the real shim, with sessions made up and hooks called as the client calls them."""

    def __init__(self, paths, db, project):
        self.paths, self.db, self.project, self.config = paths, db, project, Config()
        self.settings = project / ".claude/settings.json"
        self.user_settings = paths.claude_dirs[0] / "settings.json"
        self.shim = paths.claude_dirs[0] / "gatewatch/shim.sh"
        self.settings.parent.mkdir(parents=True)
        self.user_settings.parent.mkdir(parents=True, exist_ok=True)
        self.gate_fields, self.session_fields = {}, {}

    def hooks(self, **events):
        entry = lambda hook: hook if isinstance(hook, dict) else {"type": "command", "command": hook}  # noqa: E731
        table = {event: [{"hooks": [*map(entry, hooks)]}] for event, hooks in events.items()}
        self.settings.write_text(json.dumps({"hooks": table}, indent=2) + "\n")

    def session(self, name):
        """Each hook is a gate with a streak. Its key is its event and its index."""
        setup = SettingsReader(self.paths.claude_dirs[0], self.paths.managed_dir).setup(str(self.project), None)
        users = tuple(hook for hook in setup.hooks if not is_own_hook(self.paths.data_dir, hook.command))
        setup = structs.replace(setup, hooks=users)
        gates = [
            Gate(f"{hook.event} {index}", hook.event, hook.command, f"gate{index}", definition=hook,
                 **{"attribution": "named", "streak": 3} | self.gate_fields)
            for index, hook in enumerate(setup.hooks)
        ]  # fmt: skip
        fields = {"agent": "claude-code", "state": "working", "config_dir": str(self.paths.claude_dirs[0])}
        fields |= self.session_fields
        fields["shim_reaches"] = fields["agent"] == "claude-code"
        return Session(name, project=str(self.project), name="", gates=gates, setup=setup, **fields)

    def context(self, **changes):
        snapshot = Snapshot(time.time(), [self.session("one"), self.session("two")])
        Upkeep(self.paths, self.config, self.db, False).enrich(snapshot, True)
        return replace(Context(self.paths, self.config, self.db, snapshot), **changes)

    def do(self, planner, *arguments, **options):
        context = self.context()
        return execute(context, planner(context, *arguments, **options))

    def result_of(self, grant):
        row = audit.made(self.db, grant)
        return row.result, row.detail

    def install(self):
        return self.do(plan_install)

    def bypass(self, key, session="one", **options):
        return self.do(plan_bypass, [(session, key)], **options).grants[0]

    def env(self, **more):
        return os.environ | {"CLAUDE_PROJECT_DIR": str(self.project)} | more

    def run(self, command, data=b"", **env):
        return subprocess.run(
            [self.shim, command], input=data, capture_output=True, env=self.env(**env), cwd=self.project
        )

    def payload(self, event="PreToolUse", session="one", tool_input=None, tool="Bash", **head):
        fields = {"session_id": session, "prompt_id": "turn-1", **head, "hook_event_name": event}
        if "Tool" in event:
            fields |= {"tool_name": tool, "tool_input": tool_input or {"command": "ls"}, "tool_use_id": "toolu_1"}
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    def call(self, command, event="PreToolUse", env=None, **fields):
        return self.run(command, self.payload(event, **fields), **env or {})

    def log(self):
        log = ShimLog(self.paths)
        return [log.parse(path, line) for path in log.files() for line in open(path, "rb")]


@pytest.fixture
def bench(paths, scratch):
    with closing(connect(paths.database)) as db:
        yield Bench(paths, db, scratch / "my café")
    # A timer ends once its entry is gone.
    for grant in journal.ids(paths):
        journal.path_of(paths, grant).unlink(missing_ok=True)
