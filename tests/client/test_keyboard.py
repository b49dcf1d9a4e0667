"""Each intervention from the dashboard's keyboard, on the real client."""

import json
import shlex

import pytest

from tests.client.test_dashboard import Terminal
from tests.client.test_interventions import marks, more_replies, script, shop, trail
from tests.support.rig import bash, hooks, say, wait_for
from tests.support.scratch import GATEWATCH

pytestmark = pytest.mark.client


def mark(name):
    return bash(f"echo x >> {name}", delay=0.8)


def guarded(rig, hook, name="shop"):
    return shop(rig, hooks("PreToolUse", script(hook), matcher="Bash"), name=name)


def confirm(board, change):
    board.sees(f"(?s){change}.*Confirm")
    board.press("Right", "Enter")


def results(rig):
    return [(row["action"], row["result"]) for row in trail(rig) if row["action"] not in ("call", "close")]


def test_notes_end_turn_resume_and_interrupt_keep_the_gate_shut(rig):
    project = guarded(rig, "guard.sh")
    rig.start_interactive(project, "one", [mark("ran")])
    board = Terminal(rig, shlex.join(GATEWATCH), (100, 30))
    board.sees("LOCKOUT")
    board.press("n", "use plan B", "Enter", "Enter")
    confirm(board, "Install the shim")
    assert wait_for(lambda: "use plan B" in json.dumps(rig.api.requests[-1]))
    board.press("N", "all of Bash", "Enter", "a freeze", "Enter", "wait", "Enter")
    confirm(board, "with the next refusal")
    assert wait_for(lambda: "Why: a freeze" in json.dumps(rig.api.requests[-1]))
    board.press("e")
    confirm(board, "End the turn")
    board.sees("(?s)UNCHECKED.*r resume")
    board.press("r")
    board.sees("Words")
    board.press("Enter", "Enter")
    confirm(board, "Wake it through a hook")
    board.sees("e end turn")
    board.press("i")
    confirm(board, "Press Esc")
    done = [(action, "applied") for action in ("note", "note", "end-turn", "resume", "interrupt")]
    assert wait_for(lambda: results(rig) == done), results(rig)
    assert marks(project, "ran") == 0


def test_an_incident_is_bypassed_and_revoked_but_not_when_read_only(rig):
    project = guarded(rig, "guard.sh")
    for name in ("one", "two"):
        rig.start(project, name, [mark(name)])
    board = Terminal(rig, f"{shlex.join(GATEWATCH)} --read-only; {shlex.join(GATEWATCH)}", (100, 30))
    board.sees("2 stuck +read-only")
    board.press("B", "Right", "Enter", "b", "Right", "Enter", "q")
    board.sees("B bypass all")
    assert results(rig) == []
    board.press("B")
    confirm(board, "in 2 sessions")
    assert wait_for(lambda: marks(project, "one") and marks(project, "two"))
    board.sees("2 bypasses")
    board.press("u", "G", "Enter")
    confirm(board, "Revoke 2 grants")
    board.sees("2 stuck")
    passed = marks(project, "one")
    more_replies(rig, "one", 2)
    assert marks(project, "one") == passed


def test_a_hung_hook_is_killed_and_attach_switches_the_tmux_client(rig):
    project = guarded(rig, "hang.sh")
    rig.start_interactive(project, "hung", [mark("ran"), say("Done.")])
    board = Terminal(rig, shlex.join(GATEWATCH), (100, 30))
    board.sees("working")

    def hook_is_offered():
        board.press("Escape")
        assert wait_for(lambda: "esc cancel" not in board.text())
        board.press("K")
        return wait_for(lambda: "The hook hang.sh" in board.text(), 2)

    assert wait_for(hook_is_offered)
    board.press("Enter")
    confirm(board, "SIGTERM")
    assert wait_for(lambda: marks(project, "ran"))
    rig.tmux("new-session", "-d", "-x", "100", "-y", "31", f"env -u TMUX tmux -S {rig.root}/tmux attach -t board")
    assert wait_for(lambda: rig.tmux("list-clients"))
    board.press("a")
    assert wait_for(lambda: rig.tmux("list-clients", "-F", "#{client_session}") == "hung\n")
