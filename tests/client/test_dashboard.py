"""The real dashboard, in a real terminal, watching the real client."""

import re
import shlex

import pytest

from tests.support.rig import bash, hooks, say, wait_for
from tests.support.scratch import GATEWATCH, kill_tree

pytestmark = pytest.mark.client

ALLOW = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
HOOK = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/'


class Terminal:
    def __init__(self, rig, command, size):
        self.rig = rig
        rig.tmux("new-session", "-d", "-s", "board", "-x", str(size[0]), "-y", str(size[1]), command)

    def text(self):
        return self.rig.tmux("capture-pane", "-p", "-t", "board")

    def sees(self, pattern):
        assert wait_for(lambda: re.search(pattern, self.text()), 40), f"No {pattern!r} in:\n{self.text()}"

    def press(self, *keys):
        self.rig.tmux("send-keys", "-t", "board", *keys)


def storm_project(rig):
    script = {"review.sh": "echo 'Review is missing' >&2; exit 2"}
    return rig.project("shop", ALLOW | {"hooks": hooks("Stop", HOOK + "review.sh")}, script)


def test_trouble_appears_and_a_bypass_from_the_keyboard_frees_one_session(rig, paths):
    size = (80, 24) if rig.version == "2.1.358" else (160, 48)
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text("[detect]\nwaiting_after = 1\n")
    guarded = ALLOW | {"hooks": hooks("PreToolUse", HOOK + "guard.sh", matcher="Bash")}
    api = rig.project("api", guarded, {"guard.sh": "echo 'The daemon is unreachable' >&2; exit 2"})
    docs = rig.project("docs", {"permissions": {"ask": ["Bash"], "defaultMode": "default"}})
    shop, web = storm_project(rig), rig.project("web", ALLOW)
    board = Terminal(rig, shlex.join(GATEWATCH), size)
    board.sees("No sessions")

    rig.start_interactive(docs, "ask", [bash("touch links"), say("Done.")])
    board.sees(r"WAITING +docs .*touch")
    doomed = rig.start(web, "doomed", [bash("true"), bash("sleep 300")])
    board.sees(r"working +web")
    assert wait_for(lambda: rig.api.served.get("doomed") == 2)
    kill_tree(doomed.pid)
    doomed.wait()
    board.sees(r"DIED +web")
    storm = rig.start(shop, "storm", [say("Done.", delay=0.4), bash("true")] * 400)
    rig.start(api, "lock", [bash("touch ran", delay=0.8)])
    board.sees(r"STORM +shop +Finish the task.* Stop review\.sh +\d+ .* \d+[sm]")
    board.sees(r"LOCKOUT +api .* Bash guard\.sh")
    board.sees("3 live · 2 stuck · 1 waiting")

    board.press("g", "Enter")
    board.sees(r"BLOCKING +Stop +review\.sh")
    board.sees(r"(?s)Refusal +Review is missing.*block +\(as quoted\)")
    board.press("b")
    board.sees("Install the shim")
    board.press("Tab", "2m", "Tab", "Tab", "Tab", "why not", "Enter", "Enter")
    board.sees(r"1 bypass \(1m")
    assert storm.wait(60) == 0
    board.press("5")
    board.sees(r"bypass +applied +shop")
    board.press("/why", "Enter")
    board.sees("Reason +why not")
    board.press("1")
    board.press("Escape")
    board.sees(r"LOCKOUT +api")
    assert not (api / "ran").exists()


def test_keys_work_while_a_run_is_piped_in(rig):
    shop = storm_project(rig)
    rig.api.plays["piped"] = [say("Done.", delay=0.4), bash("true")] * 400
    client = [*rig.client, "-p", "Go. [play:piped]", "--output-format", "stream-json", "--verbose"]
    watcher = [*GATEWATCH, "--claude-dir", str(rig.root / "elsewhere"), "--stream-log", "-"]
    board = Terminal(rig, f"cd {shop}; {shlex.join(client)} </dev/null | {shlex.join(watcher)}", (80, 24))
    board.sees(r"STORM +shop")
    board.press("?")
    board.sees("What it was asked to do")
