import json

import pytest

from tests.support.rig import hooks
from tests.support.transcript import stamp
from tests.support.views import counts, kinds, stored_refusals

JSON_LOG = '[[hook_log]]\npath = "~/hooks.log"\nfields = { time = "at", verdict = "result.verdict" }\n'
TEXT_LOG = """[[hook_log]]
path = "~/text.log"
format = "text"
event = "PreToolUse"
hook = "guard"
regex = '^(?P<time>\\S+) (?P<session>\\S+) (?P<verdict>\\w+)'
"""


def append(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(line + "\n")


@pytest.fixture
def log(paths, chat):
    """Log a hook call that the transcript's latest record would have followed."""

    def write(verdict, hook="guard.sh", event="PreToolUse", **fields):
        entry = {"at": chat.now - 0.1, "session_id": chat.id, "event": event, "hook": hook}
        append(paths.home / "hooks.log", json.dumps(entry | {"result": {"verdict": verdict}} | fields))

    return write


def test_a_block_in_a_transcript_and_two_logs_counts_once_and_gains_its_name(paths, chat, log, engines):
    for _ in range(3):
        chat.deny(None)
        log("deny", duration_ms=20)
        append(paths.home / "text.log", f"{stamp(int(chat.now) - 1)} {chat.id} DENY")
    engine = engines(JSON_LOG + TEXT_LOG)
    (gate,) = engine.refresh().sessions[0].gates
    assert (gate.attribution, gate.blocks, gate.streak) == ("logged", 3, 3)
    assert stored_refusals(engine, "attribution, from_log") == [("logged", 0)] * 3


def test_a_log_that_calls_the_hook_something_else_adds_no_gate(chat, log, look):
    chat.deny("./hooks/guard.sh")
    log("deny", hook="the guard")
    assert counts(look(JSON_LOG)) == {"./hooks/guard.sh": (1, 1, 1)}


def test_a_block_that_only_the_log_has_counts_until_the_transcript_catches_up(chat, log, engines):
    engine = engines(JSON_LOG)
    chat.call()
    log("deny", reason="No")
    assert counts(engine.refresh().sessions[0]) == {"guard.sh": (1, 1, 1)}
    assert stored_refusals(engine, "from_log") == [(1,)]
    chat.now += 30
    chat.result("PreToolUse:Bash hook error: No", error=True)
    assert counts(engine.refresh().sessions[0]) == {"guard.sh": (1, 1, 1)}
    assert stored_refusals(engine, "from_log, hook") == [(0, "guard.sh")]


def test_a_log_alone_can_show_a_lockout(chat, log, look):
    for _ in range(3):
        chat.call().result("An older client's bare reason", error=True)
        log("deny", tool="Bash")
    assert "lockout" in kinds(look(JSON_LOG))


def test_a_logged_pass_ends_a_streak_only_for_a_tool_that_was_blocked(chat, log, look):
    chat.deny().deny().call("Read")
    log("allow", tool="Read", duration_ms=10)
    assert counts(look(JSON_LOG)) == {"guard.sh": (2, 2, 2)}
    chat.call()
    log("allow", tool="Bash", duration_ms=30)
    (gate,) = look(JSON_LOG).gates
    assert (gate.streak, gate.passes, gate.mean_seconds) == (0, 2, pytest.approx(0.02))


def test_rotation_and_a_second_process_count_no_line_twice(paths, chat, log, engines):
    config = JSON_LOG.replace("hooks.log", "hooks.log*")
    first, second = engines(config), engines(config)
    log("allow")
    first.refresh()
    log("allow")
    (paths.home / "hooks.log").rename(paths.home / "hooks.log.1")
    log("allow")
    assert [engine.refresh().sessions[0].gates[0].passes for engine in (second, first)] == [3, 3]


def test_damaged_log_lines_are_counted(paths, chat, log, engines):
    append(paths.home / "hooks.log", "{not json")
    log("deny", session_id=None)
    assert engines(JSON_LOG).refresh().skipped == {str(paths.home / "hooks.log"): 2}


def test_the_debug_logs_status_0_is_no_pass_when_a_deny_follows(claude, chat, look):
    for _ in range(2):
        chat.deny(None)
        for text in (
            "Hooks: PreToolUse:Bash [./d.sh] finished with status 0 (14ms)",
            "Hook PreToolUse (./d.sh) returned permissionDecision: deny (reason: No)",
        ):
            append(claude / f"debug/{chat.id}.txt", f"{stamp(chat.now - 0.01)} [DEBUG] {text}")
    (gate,) = look().gates
    assert (gate.hook, gate.attribution, gate.streak, gate.passes) == ("./d.sh", "logged", 2, 0)


def test_a_log_that_knows_only_the_scripts_name_leads_to_the_configured_hook(claude, chat, log, look):
    (claude / "settings.json").write_text(json.dumps({"hooks": hooks("PreToolUse", "/opt/guard.sh", "/opt/other.sh")}))
    chat.deny(None)
    log("deny", tool_use_id="exec-1")
    assert [(gate.definition.command, gate.blocks) for gate in look(JSON_LOG).gates] == [("/opt/guard.sh", 1)]


def test_a_hook_that_the_log_clears_leaves_the_other_as_the_only_suspect(claude, chat, log, look):
    (claude / "settings.json").write_text(json.dumps({"hooks": hooks("PreToolUse", "logged.sh", "silent.sh")}))
    chat.deny(None)
    log("allow", hook="logged.sh")
    assert [(gate.hook, gate.attribution) for gate in look(JSON_LOG).gates if gate.blocks] == [
        ("silent.sh", "inferred")
    ]
