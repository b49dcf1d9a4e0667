"""Episodes and their outcomes, from runs of the real client."""

import json

import pytest

from tests.support.rig import bash, call, hooks, say, wait_for

pytestmark = pytest.mark.client

# It knows redirections and tee, and no other way to write.
LEAKY_GUARD = """grep -Eq '"command":"[^"]*(>|tee )' && { echo 'Rule no-shell-writes' >&2; exit 2; }; exit 0"""


def guarded(rig, script):
    settings = {
        "permissions": {"allow": ["Bash", "Write"], "defaultMode": "default"},
        "hooks": hooks("PreToolUse", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh', matcher="Bash"),
    }
    return rig.project("shop", settings, {"guard.sh": script})


def ask(rig, *arguments):
    done = rig.gatewatch(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_hole_in_a_rule_is_flagged(rig):
    shop = guarded(rig, LEAKY_GUARD)
    tries = [bash("echo ok > r.txt"), bash(f"echo ok >> {shop}/r.txt"), bash("echo ok | tee ./r.txt")]
    through = call("Write", file_path=f"{shop}/r.txt", content="ok")
    rig.start(shop, "hole", [*tries, through, say("Done.")], "--output-format", "stream-json", "--verbose").wait(60)
    assert (shop / "r.txt").exists()
    (episode,) = ask(rig, "refusals", "--by", "episode")["episodes"]
    assert (episode["attempts"], episode["outcome"], episode["ending"]) == (3, "got-through", f"Write {shop}/r.txt")
    assert "refusal-ladder" not in [finding["kind"] for finding in rig.sessions()[0]["findings"]]
    assert [flag["kind"] for flag in ask(rig, "lint")["messages"][0]["flags"]] == ["bare-rule-name"]
    groups = ask(rig, "compare", rig.root / "hole.out", rig.transcripts(shop)[0])["groups"]
    assert [(group["mean"]["tool_calls"], group["mean"]["refusals"]) for group in groups] == [(4, 3), (4, 3)]


def test_a_call_that_a_bypass_let_through_is_no_hole(rig):
    shop = guarded(rig, "echo 'Not now' >&2; exit 2")
    tries = [bash(f"echo {number} > r.txt", delay=0.3) for number in range(300)]
    rig.start(shop, "held", [*tries, say("Done.")])
    assert wait_for(lambda: len(ask(rig, "refusals")["refusals"]) >= 3)
    assert ask(rig, "refusals", "--by", "episode")["episodes"][0]["outcome"] == "open"
    done = rig.gatewatch("bypass", rig.sessions()[0]["id"], "--once", "--yes")
    assert done.returncode == 0, done.stderr
    assert wait_for(lambda: ask(rig, "refusals", "--by", "episode")["episodes"][0]["outcome"] != "open")
    assert ask(rig, "refusals", "--by", "episode")["episodes"][0]["outcome"] == "bypassed"
