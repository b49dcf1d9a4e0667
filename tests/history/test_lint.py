import pytest

from gatewatch.history.lint import grade, grade_refusal
from gatewatch.model.stand_ins import DROPPED_PROMPT
from tests.support.history import refusal


def flags(mark):
    return [flag.kind for flag in mark.flags]


@pytest.mark.parametrize(
    ("message", "missing"),
    [
        ("No command can write files here, because this is under audit. Print the content in your reply instead.", []),
        ("Pushing to main is not allowed: it would break the release. Open a pull request.", []),
        ("All files in dist/ are generated. Edit src/ and run make.", []),
        ("Writes outside src/ are refused to protect the vendored code.", ["alternative"]),
        ("\x1b[31mUse\xa0pnpm.\x1b[0m", ["scope", "reason"]),
        ("Use pnpm.", ["scope", "reason"]),
        ("Don't edit package-lock.json; it is generated. Run npm install instead.", []),
        ("Writes under /etc are refused: they change the host. Put the config in ./config instead.", []),
        ("No way. There is no alternative. Never try again.", ["scope", "reason", "alternative"]),
        ("The index is not available in this shell, and two entries are missing.", ["scope", "alternative"]),
        ("3 checks still fail on this branch", ["scope", "alternative"]),
        ("BLOCKED: truncate wipes the table for good.\nConsider a backup first.", ["scope"]),
        ("The lock file holds checksums and must never be edited.", ["alternative"]),
        ("This repo uses yarn. Replace the command.", ["scope"]),
        ("Deploys are blocked until Monday", ["reason", "alternative"]),
        ("Only files under docs/ may be changed.", ["reason", "alternative"]),
        ("This command is not allowed in this session.", ["scope", "reason", "alternative"]),
        ("'/srv/a.key' is protected. That is dangerous.", ["scope", "reason", "alternative"]),
        ("Commit blocked\nCommand: echo never run because it fails", ["scope", "reason", "alternative"]),
        ("If a check fails, ask the owner.", ["scope", "reason"]),
        ("Write access denied", ["scope", "reason", "alternative"]),
        ("Do not try again.", ["scope", "reason", "alternative"]),
        ("Permission to use Bash has been denied.", ["scope", "reason", "alternative"]),
        ("PreToolUse:Bash hook error: [run all because]: Blocked", ["scope", "reason", "alternative"]),
    ],
)
def test_parts(message, missing):
    mark = grade(message)
    assert (mark.missing, mark.score, bool(mark.skeleton)) == (missing, 3 - len(missing), bool(missing))
    assert all(f"<{part}:" in mark.skeleton.lower() for part in missing)


@pytest.mark.parametrize(
    "message", ["", " \n", "null", "[g.sh]: No stderr output", "PreToolUse:Bash hook error: [g.sh]: No stderr output"]
)
def test_an_empty_reason(message):
    assert flags(grade(message)) == ["empty-reason"]


@pytest.mark.parametrize(
    "message",
    [
        "Hook PreToolUse:WebFetch denied this tool",
        "PreToolUse:Bash hook error: Blocked by hook",
        "Execution stopped by PreToolUse hook",
        "Permission denied by hook",
        DROPPED_PROMPT,
    ],
)
def test_a_reason_that_was_not_recorded_is_not_graded(message):
    mark = grade(message)
    assert (flags(mark), mark.summary, mark.skeleton) == (["unrecorded-reason"], "not graded", "")


def test_a_reason_after_the_clients_words_is_graded():
    mark = grade("Execution stopped by hook: the build is failing")
    assert (mark.graded, mark.reason) == (True, True)


@pytest.mark.parametrize(
    "message", ["Contains simple_expansion", "E1042", "no-force-push", "Blocked by rule no-force-push", "POLICY_DENIED"]
)
def test_a_bare_rule_name(message):
    assert flags(grade(message)) == ["bare-rule-name"]


@pytest.mark.parametrize(
    ("message", "contradicts"),
    [
        ("Write to '/a/my app/x' was blocked. You may only write in the allowed folders: '/b', '/a/my app'.", True),
        ("Cannot write /a/b/x.txt. Allowed directories:\n- /c\n- /a/b/", True),
        ("/a/x.txt is outside the allowed directories: /a", True),
        ("Refused /a/x. Only files under /a are allowed.", True),
        ("Cannot write /a/x: only /a is writable", True),
        ("Cannot write /b/x: only /a is writable", False),
        ("Access denied - path outside allowed directories: /a/x not in /a", True),
        ("Access denied - path outside allowed directories: /b/x not in /a", False),
        ("Cannot write /a/shop2/x. Allowed directories: /a/shop", False),
        ("Cannot write /a/shop/../x. Allowed directories: /a/shop", False),
        ("Cannot write /a/x. Writing is not allowed in /a", False),
        ("Cannot write /a/x. No writes are allowed in /a", False),
        ("Cannot write /a/keys/x. Writes are allowed in /a, except /a/keys", False),
        ("Cannot write /a/x. Only reads are allowed in /a", False),
        ("'/a/x' needs approval. The path is inside the working directories for this session ('/a').", False),
    ],
)
def test_contradiction(message, contradicts):
    assert flags(grade(message)) == ["contradiction"] * contradicts


@pytest.mark.parametrize(
    ("line", "contradicts"), [("touch src/a.py", True), ("touch src/a.py /etc/x", False), ("ls", False)]
)
def test_the_call_gives_the_path_that_the_message_leaves_out(line, contradicts):
    mark = grade_refusal(refusal("Writes are only allowed under src/.", tool="Bash", input=line))
    assert flags(mark) == ["contradiction"] * contradicts
