"""The recording has the output of git 2.39, husky 8 and 9, lefthook 2.3, pre-commit 4.7, prek 0.6, lint-staged 16 and
commitlint 20."""

import json
from pathlib import Path

import pytest

from gatewatch.detect.git_hooks import git_hook_rejection
from gatewatch.events import ToolResult
from tests.support.history import call
from tests.support.views import kinds, stored_refusals

RUNS = [json.loads(line) for line in Path(__file__).with_name("git_hook_runs.jsonl").read_text().splitlines()]
HUSKY = "husky - pre-commit script failed (code 1)"


def rejection(line, output, status=1):
    text = f"Exit code {status}\n{output}"[:2000] if status else ""
    return git_hook_rejection(call(line), ToolResult(0, "c", bool(status), text=text, output=output))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run["name"])
def test_real_output(run):
    found = rejection(run["line"], run["output"], run["exit"])
    assert (found is not None, found and found.hook) == (run["rejected"], run["hook"])


@pytest.mark.parametrize(
    ("output", "hook"),
    [
        ("Running pre-commit hooks\n\n✗ One or more pre-commit hooks failed\n", "pre-commit"),
        ("│ lefthook v1.13.6  hook: commit-msg │\nsummary: (done in 0.1 seconds)\n✔️ a\n🥊 b\n", "commit-msg"),
    ],
)
def test_overcommit_and_older_lefthook(output, hook):
    assert rejection("ruff format && git commit -m x", output).hook == hook


@pytest.mark.parametrize(
    ("line", "output", "status"),
    [
        ("git log --grep commit", HUSKY, 1),
        ("echo 'git commit'; cat ci.log", HUSKY, 1),
        ("git commit --no-verify -m x", "error: odd", 1),
        ("git commit -q -m x && npm test", "1 test failed", 1),
        ("git commit -m x >/dev/null && npm test", "1 test failed", 1),
        ("git commit -m x 2>&1 | grep -i error", "0 errors", 1),
        ("git commit -m x", "Running the tests: 0 errors so far", 0),
        ("git commit -m x", "Running the tests", 143),
        ("git add [a].js && git commit -m x", "(eval):1: no matches found: [a].js", 1),
        ("git push 2>&1 | grep error", "error: failed to push some refs to 'origin'", 0),
    ],
)
def test_no_hook_is_claimed_where_none_is_shown(line, output, status):
    assert rejection(line, output, status) is None


def test_the_end_of_a_long_output_is_kept_masked():
    found = rejection("git commit -m x", "a line of lint\n" * 900 + f"DB_PASSWORD=hunter2hunter2\n{HUSKY}")
    assert found.message.endswith(f"DB_PASSWORD=[masked]\n{HUSKY}") and len(found.message) <= 2000


def test_rejections_are_history_and_raise_no_alarm(chat, engines):
    for message in "abcde":
        chat.call(command=f"git commit -m {message} 2>&1 | tail -1").result(HUSKY)
    chat.say()
    engine = engines()
    (session,) = engine.refresh(everything=True).sessions
    assert (kinds(session), session.gates, session.gave_up) == (["failure-pileup"], [], False)
    assert [tuple(row) for row in stored_refusals(engine, "kind, hook")] == [("git-hook", "pre-commit")] * 5
