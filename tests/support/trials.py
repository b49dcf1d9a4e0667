"""A project with real hook scripts, and a written transcript in which they refused."""

import json

import pytest
from click.testing import CliRunner

from gatewatch.cli.main import cli
from tests.support.transcript import Transcript

PICKY = """grep -q '"command":"make' && { echo No >&2; exit 2; }; exit 0"""
REFUSES = "echo No >&2; exit 2"


def json_deny(reason="No"):
    specific = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return f"echo '{json.dumps({'hookSpecificOutput': specific})}'"


class Shop:
    def __init__(self, claude, folder):
        self.folder, self.settings = folder, folder / ".claude/settings.json"
        self.settings.parent.mkdir(parents=True)
        self.chat = Transcript(claude, folder).prompt()

    def script(self, body, name="guard.sh"):
        (path := self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def hooks(self, *hooks, event="PreToolUse", matcher="", file=None, **settings):
        entries = [hook if isinstance(hook, dict) else {"type": "command", "command": hook} for hook in hooks]
        table = {event: [{"matcher": matcher, "hooks": entries}]}
        (file or self.settings).write_text(json.dumps({"hooks": table, **settings}))

    def locked_out(self, body=REFUSES, **entry):
        self.hooks({"type": "command", "command": (guard := self.script(body)), **entry})
        return self.refuse(guard)

    def refuse(self, hook, reason="No", command="make", times=3):
        for _ in range(times):
            self.chat.deny(hook, reason, command=command)
        return hook

    def run(self, *arguments, **options):
        return CliRunner().invoke(cli, arguments, catch_exceptions=False, **options)

    def trial(self, *flags):
        done = self.run("test-gate", self.chat.id, "--yes", "--json", *flags)
        assert done.exit_code in (0, 3), done.output
        trial = json.loads(done.stdout)
        assert trial["passes"] == (done.exit_code == 0)
        return trial


@pytest.fixture
def shop(claude, scratch):
    return Shop(claude, scratch / "shop")
