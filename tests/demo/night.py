"""Runs commands in a demo's home."""

import json

from gatewatch.demo.stage import demo_environment
from tests.support.scratch import run_gatewatch


def in_demo(root, *arguments, status=0, **env):
    done = run_gatewatch(*arguments, env=demo_environment(root) | env)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


class _ByWord(dict):
    def __missing__(self, word):
        (found,) = (session for task, session in self.items() if word in task.split())
        return found


def sessions(root):
    """Each is found by a word of its task."""
    return _ByWord({each["task"]: each for each in json.loads(in_demo(root, "status", "--json"))["sessions"]})
