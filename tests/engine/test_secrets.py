"""No way into the database or the output lets a secret through, and acting still gets the true command."""

import json

import pytest

from gatewatch.alerts.triggers import Triggers
from gatewatch.engine.transcripts.timeline import Timeline
from tests.support.rig import hooks
from tests.support.scratch import run_gatewatch
from tests.support.state import secrets_in, stored_secrets
from tests.support.transcript import Transcript
from tests.support.views import counts

HOOK = "API_KEY_2=Zqhook7x review"
ADDRESS = "https://dev:Zqaddress" + "x" * 40 + "@host"


def configure(claude, command):
    (claude / "settings.json").write_text(json.dumps({"hooks": hooks("Stop", command)}))


def assert_none_kept(paths):
    for words in (["status", "--all"], ["refusals"], ["refusals", "--by", "episode"], ["report"]):
        done = run_gatewatch(*words, "--json")
        assert (done.returncode, secrets_in(done.stdout)) == (0, set())
    assert stored_secrets(paths) == set()


@pytest.mark.parametrize("live", [True, False])
def test_a_hooks_command_and_the_names_of_sessions(paths, claude, chat, clients, engines, live):
    configure(claude, HOOK)
    chat.add("custom-title", customTitle="SSHPASS=Zqtitle7x").call().crash(hook=HOOK).result()
    chat.blocked_stops(3, HOOK, tool_between=True).say().feedback(HOOK)
    context = json.dumps({"hookSpecificOutput": {"additionalContext": "more"}})
    chat.attach("hook_success", hookEvent="Stop", command=HOOK, stdout=context)
    chat.attach("hook_blocking_error", hookEvent="Stop", blockingError={"blockingError": "No", "command": HOOK})
    helper = Transcript(claude, parent=chat).prompt().deny().call("Read", file_path="/a?token=Zqpath7x")
    helper.path.with_suffix(".meta.json").write_text('{"description": "use TOKEN=Zqhelper7x"}')
    if live:
        chat.register(clients().pid, name="TOKEN=Zqname7x")
    assert_none_kept(paths)
    engine = engines()
    snapshot = engine.refresh()
    assert counts(snapshot.sessions[0])["API_KEY_2=[masked] review"][0] == 5
    assert not secrets_in(repr(Timeline(snapshot.sessions[0]).read()))
    groups = [case.group for case in Triggers(engine.config.alerts).current(snapshot)]
    assert bool(groups) == live and not secrets_in(repr(groups))


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("cut", [200, 300, 1000, 2000, 4000, 16_000])
def test_a_secret_that_lies_across_a_cut(paths, claude, chat, cut):
    text = "a " * (cut // 2 - 15) + ADDRESS + " b" * 3000
    chat.deny(reason=text, command=text).deny(tool="mcp__x", note=text).say(text).feedback(reason=text)
    for _ in range(3):
        chat.call(command=text).result(text, error=True)
    chat.attach("hook_non_blocking_error", hookEvent="PreToolUse", command="a.sh", stderr=text)
    chat.attach("hook_stopped_continuation", message=text)
    assert_none_kept(paths)


def test_a_stored_view_gets_its_true_definition_back(claude, chat, look, monkeypatch):
    configure(claude, HOOK)
    chat.blocked_stops(3, HOOK)
    first = look()
    monkeypatch.setattr("gatewatch.engine.judge.Judge.finished", lambda *_: pytest.fail("it was judged again"))
    assert look() == first and first.gates[0].definition.command == HOOK
    configure(claude, "API_KEY_2=rotated review")
    assert look().gates[0].definition.command == "API_KEY_2=rotated review"
    configure(claude, "other")
    assert look().gates[0].definition is None
