"""Runs the installed answer hook as the client would, beside a made-up transcript and registry."""

import json
import os
import subprocess
from contextlib import contextmanager

from gatewatch.collectors.claude.prompt_files import askings
from gatewatch.collectors.own_hooks import answer_command
from tests.support.rig import wait_for
from tests.support.scratch import kill_tree


@contextmanager
def started_hook(paths, chat, client, tool="Bash", given=None, data=None, env=None, **more):
    payload = {"session_id": chat.id, "transcript_path": str(chat.path), "cwd": chat.project, **more}
    payload |= {"hook_event_name": "PermissionRequest", "tool_name": tool, "tool_input": given or {"command": "true"}}
    command, env = answer_command(paths.data_dir, "PermissionRequest"), {"CLAUDE_PID": str(client), **(env or {})}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["/bin/sh", "-c", command], env=os.environ | env, text=True, **pipes) as hook:
        try:
            hook.stdin.write(json.dumps(payload) if data is None else data)
            hook.stdin.close()
            yield hook
        finally:
            if hook.poll() is None:
                kill_tree(hook.pid)


@contextmanager
def waiting_hook(paths, chat, client, *arguments, **options):
    """Once it has said what is asked. Its `id` is the question's."""
    known = {each.id for each in askings(paths.data_dir, chat.id)}
    with started_hook(paths, chat, client, *arguments, **options) as hook:
        assert wait_for(lambda: {each.id for each in askings(paths.data_dir, chat.id)} - known)
        hook.id = askings(paths.data_dir, chat.id)[-1].id
        yield hook


def decision_of(hook):
    """None if it ends in silence."""
    assert (hook.wait(30), hook.stderr.read()) == (0, "")
    printed = hook.stdout.read()
    return json.loads(printed)["hookSpecificOutput"]["decision"] if printed else None
