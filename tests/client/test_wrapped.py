"""Each real client that has no shell prefix, released through a wrapped hook."""

import json
import shlex
import shutil
import time

import pytest

from gatewatch.agents.registry import AGENTS
from tests.support.rig import wait_for
from tests.support.scratch import GATEWATCH, REPOSITORY
from tests.support.wrapped_rigs import WrappedCodex, WrappedCopilot, WrappedCopilotInClaudesStyle, WrappedGemini

pytestmark = pytest.mark.client
CLIENTS = [WrappedCodex, WrappedCopilot, WrappedGemini]
each_style = pytest.mark.parametrize("client", [*CLIENTS, WrappedCopilotInClaudesStyle], indirect=True)
each_client = pytest.mark.parametrize("client", CLIENTS, indirect=True)


@pytest.fixture
def client(request, scratch, paths):
    made = request.param(scratch, paths)
    yield made
    made.rig.close()


def events_that(client, ability):
    return next(agent for agent in AGENTS if agent.name == client.agent).open().dialect.events_that(ability)


def made_by(client, play):
    return sorted(path.stat().st_mtime for path in client.project.glob(f"{play}-*"))


@each_client
def test_one_of_two_locked_out_sessions_is_released_until_the_grant_expires(client):
    client.wrap({"PreToolUse": "cat >/dev/null; echo 'The daemon is down' >&2; exit 2"})
    for play in ("first", "second"):
        client.start(play, [client.shell(f"touch {play}-{number}", delay=0.4) for number in range(900)])
    first, second = (client.session(play, lambda session: session["stuck"]) for play in ("first", "second"))
    gate = first["gates"][0]
    assert (first["findings"][0]["kind"], gate["attribution"]) == ("lockout", "logged")
    assert gate["hook"] == str(client.root / "check-PreToolUse.sh")
    assert "applied" in client.run("bypass", first["id"], "--for", "5s", "--wait", "30s", "--yes")
    shut_by, refused = time.time() + 5, client.session("second")["gates"][0]["blocks"]
    # No gatewatch runs from here on, so only the shim can end the grant.
    assert wait_for(lambda: time.time() > shut_by + 2)
    ran, asked = made_by(client, "first"), client.rig.api.served["first"]
    assert wait_for(lambda: client.rig.api.served["first"] > asked + 3)
    assert ran
    assert made_by(client, "first") == ran
    assert not made_by(client, "second")
    assert client.session("second", lambda session: session["stuck"])["gates"][0]["blocks"] > refused
    assert client.session("first", lambda session: session["stuck"])["id"] != second["id"]
    assert json.loads(client.run("bypasses", "--json"))["bypasses"] == []


def storms(client, *plays):
    """Copilot CLI gives way at the ninth block, so each waits in a tool after its fourth."""
    client.wrap({"Stop": client.switched("Stop")})
    client.shut("Stop")
    steps = {play: [*[client.say("Done.")] * 4, client.pause(play), client.say("Done.", 0.3)] for play in plays}
    runs = [client.start(play, steps[play]) for play in plays]
    for play in plays:
        client.paused(play)
    return runs


@each_client
def test_one_of_two_storms_is_released(client):
    released, _ = storms(client, "first", "second")
    session = client.session("first", lambda session: session["stuck"])
    assert session["findings"][0]["kind"] == "stop-storm"
    client.run("bypass", session["id"], "--once", "--wait", "0", "--yes")
    client.go_on("second")
    assert wait_for(lambda: client.verdicts("Stop").count("block") > 9)
    client.go_on("first")
    assert released.wait(60) == 0
    assert client.rig.api.served["first"] == 6
    assert client.verdicts("Stop").count("bypassed") == 1
    assert [mark["cause"] for mark in client.session("first")["unchecked"]] == ["bypass"]
    assert [row["result"] for row in client.audit("bypass")] == ["applied"]


@each_client
def test_a_turn_is_ended_and_the_next_one_is_checked(client):
    (run,) = storms(client, "storm")
    session = client.session("storm", lambda session: session["stuck"])
    client.run("end-turn", session["id"], "--wait", "0", "--yes")
    spare = client.root / "spare"
    (grant,) = (client.paths.data_dir / "grants").iterdir()
    shutil.copytree(grant, spare)
    client.go_on("storm")
    assert run.wait(60) == 0
    assert (client.rig.api.served["storm"], client.verdicts("Stop")[-1]) == (6, "ended")
    after = client.session("storm")
    assert (after["turn"]["ending"], [mark["cause"] for mark in after["unchecked"]]) == ("operator", ["operator"])
    assert [row["result"] for row in client.audit("end-turn")] == ["applied"]
    (episode,) = json.loads(client.run("refusals", "--by", "episode", "--json"))["episodes"]
    assert episode["outcome"] == "bypassed"
    # As if the turn had ended in some other way, with no gatewatch there to withdraw the grant.
    shutil.rmtree(grant, ignore_errors=True)
    spare.rename(grant)
    client.start("again", [client.say("Done.", 0.1)], resumes=session["id"])
    assert wait_for(lambda: client.rig.api.served.get("again", 0) > 3, 90)
    assert client.verdicts("Stop").count("ended") == 1


@each_style
def test_each_event_that_is_offered_is_opened(client):
    events = events_that(client, "opens")
    client.wrap({event: client.switched(event) for event in events})
    run = client.start("work", [client.pause("work"), client.shell("touch ran"), client.say("Done.")])
    client.paused("work")
    session, own = client.session("work")["id"], [event for event in events if event != "SubagentStop"]
    client.shut(*own)
    for event in own:
        client.run("bypass", session, "--gate", f"check-{event}.sh", "--wait", "0", "--yes")
    client.go_on("work")
    assert (run.wait(60), client.start("again", [client.say("Done.")], resumes=session).wait(60)) == (0, 0)
    assert ((client.project / "ran").exists(), client.rig.api.served["again"]) == (True, 1)
    assert not any(client.rig.api.was_told(f"No {event}") for event in events)
    assert {client.verdicts(event)[-1] for event in own} == {"bypassed"}
    client.run("revoke", "--all", "--yes")
    client.start("refused", [client.say("Done.")], resumes=session).wait(60)
    assert ("refused" in client.rig.api.served, client.verdicts("UserPromptSubmit")[-1]) == (False, "block")


@pytest.mark.parametrize("client", [WrappedCodex, WrappedCopilot, WrappedCopilotInClaudesStyle], indirect=True)
def test_a_subagents_storm_is_released(client):
    client.wrap({"SubagentStop": client.switched("SubagentStop")})
    client.shut("SubagentStop")
    client.rig.api.plays["child"] = [client.say("Looked.", 0.3)]
    run = client.start("parent", [*client.delegate("child"), client.say("Done.")])
    session = client.session("parent", lambda session: session["stuck"])
    assert "applied" in client.run("bypass", session["id"], "--wait", "30s", "--yes")
    assert run.wait(60) == 0


@each_client
def test_the_operators_note_is_heard_and_changes_no_verdict(client):
    client.wrap({event: client.switched(event) for event in ("PreToolUse", "PostToolUse")})
    run = client.start("work", [client.pause("work"), client.shell("touch denied"), client.say("Done.")])
    client.paused("work")
    session = client.session("work")["id"]
    client.shut("PreToolUse")
    client.run("note", session, "After the tool", "--wait", "0", "--yes")
    client.run("note", session, "With the refusal", "--gate", "check-PreToolUse.sh", "--wait", "0", "--yes")
    client.go_on("work")
    assert run.wait(60) == 0
    for words in ("After the tool", "With the refusal"):
        assert client.rig.api.was_told(f"Note from the operator: {words}")
    assert not (client.project / "denied").exists()
    assert [row["result"] for row in client.audit("note")] == ["applied"] * 2


@each_style
@pytest.mark.parametrize(("ability", "uses"), [("hears", "once"), ("explains", "refusal")])
def test_each_event_that_is_offered_carries_a_note(client, ability, uses):
    events = events_that(client, ability)
    client.wrap({event: client.switched(event, "rm") for event in events})
    client.shut(*events if ability == "explains" else ())
    notes = [client.leave_note(event, uses) for event in events]
    client.rig.api.plays["child"] = [client.say("Looked.")]
    calls = [client.shell(f"touch {name}") for name in ("first", "second")]
    done = client.say("Done.")
    assert client.start("parent", [*calls, done, *client.delegate("child"), done]).wait(90) == 0
    assert [words for words in notes if not client.rig.api.was_told(words)] == []
    assert ((client.project / "first").exists(), (client.project / "second").exists()) == (ability == "hears", True)
    assert all(client.rig.api.was_told(f"No {event}") for event in events) == (ability == "explains")


@pytest.mark.parametrize("client", [WrappedGemini], indirect=True)
def test_geminis_turn_is_ended_at_a_refused_call_and_a_typed_prompt_outlasts_the_grant(client):
    client.wrap({"PreToolUse": client.switched("PreToolUse")})
    client.shut("PreToolUse")
    calls = [client.shell(f"touch ran-{number}", delay=0.4) for number in range(900)]
    client.rig.start_interactive(client.project, "stuck", calls)
    session = client.session("stuck", lambda session: session["stuck"])
    assert "applied" in client.run("end-turn", session["id"], "--wait", "60s", "--yes")
    assert client.session("stuck")["turn"]["ending"] == "operator"
    client.rig.api.plays["slow"] = [client.say("Hm.", delay=200)]
    client.rig.type_prompt("stuck", "[play:slow]")
    assert wait_for(lambda: "slow" in client.rig.api.served)
    client.run("end-turn", session["id"], "--wait", "0", "--yes")
    client.rig.tmux("send-keys", "-t", "stuck", "Escape")
    assert wait_for(lambda: "cancelled" in client.rig.screen("stuck"))
    client.rig.api.plays["next"] = calls
    client.rig.type_prompt("stuck", "[play:next]")
    assert wait_for(lambda: client.rig.api.served.get("next", 0) > 2)
    assert (client.verdicts("PreToolUse").count("ended"), made_by(client, "ran")) == (1, [])


@each_client
def test_the_agent_cannot_release_itself_even_from_a_detached_shell(client):
    client.wrap({"Stop": client.switched("Stop")})
    run = client.start("work", [client.pause("work"), client.say("Done.")])
    client.paused("work")
    bypass = shlex.join([*GATEWATCH, "bypass", client.session("work")["id"], "--gate", "check-Stop.sh", "--yes"])
    script = client.rig.hook_script("shop/escape.sh", f"sleep 1; cd {REPOSITORY}; {bypass} 2>$0.said; touch $0.over")
    waits = f"until [ -e {script}.over ]; do sleep 0.1; done"
    client.start("escape", [client.shell(f"(setsid {script} &); {waits}"), client.say("Done.")]).wait(90)
    assert "it was called from inside" in (client.project / "escape.sh.said").read_text()
    assert [row["result"] for row in client.audit("bypass")] == ["refused"]
    assert run.poll() is None


@pytest.mark.parametrize("client", [WrappedCopilot, WrappedGemini], indirect=True)
def test_two_hooks_that_share_each_refusal_are_each_counted_and_one_bypass_is_not_enough(client):
    refusals = {name: client.refusal("Stop", f"No {name}") for name in ("review", "tests")}
    client.wrap({"Stop": {name: f"cat >/dev/null; echo '{refusal}'" for name, refusal in refusals.items()}})
    client.start("storm", [*[client.say("Done.")] * 4, client.pause("storm"), client.say("Done.", 0.3)])
    client.paused("storm")
    session = client.session("storm", lambda session: sum(gate["blocks"] for gate in session["gates"]) == 8)
    assert {gate["label"]: gate["streak"] for gate in session["gates"]} == {"review.sh": 4, "tests.sh": 4}
    assert "keeps one reason for all its Stop hooks" in session["findings"][0]["evidence"][-1]
    client.run("bypass", session["id"], "--gate", "tests.sh", "--wait", "0", "--yes")
    client.go_on("storm")
    assert wait_for(lambda: client.rig.api.served["storm"] > 7)


DENY = {"permissionDecision": "deny", "permissionDecisionReason": "no"}
ANSWERS = [
    "exit 0",
    "exit 2",
    "echo no >&2; exit 2",
    "echo no; exit 3",
    "echo no >&2; exit 1",
    "no-such-program",
    *(
        f"echo '{json.dumps(answer)}'{rest}"
        for answer, rest in [
            ({"decision": "block", "reason": "no"}, ""),
            ({"decision": "block", "reason": "no", "extra": 1}, ""),
            ({"decision": "block", "reason": "no"}, "; exit 1"),
            ({"decision": "deny", "reason": "no"}, " >&2"),
            ({"decision": "block"}, ""),
            ({"decision": "allow"}, "; exit 2"),
            ({"systemMessage": "ok", "seen": {"decision": "block", **DENY}}, ""),
            (DENY, ""),
            (DENY, "; echo more"),
            ({"hookSpecificOutput": {"hookEventName": "PreToolUse", **DENY}}, ""),
        ]
    ),
]


@each_style
def test_each_answer_means_the_same_with_and_without_the_shim_and_is_logged_as_the_client_takes_it(client):
    cases = "".join(f"*-{number}.done*) {answer} ;;\n" for number, answer in enumerate(ANSWERS))
    client.wrap({"PreToolUse": f"case $(cat) in\n{cases}esac"})

    def denied(play):
        calls = [client.shell(f"touch {play}-{number}.done") for number in range(len(ANSWERS))]
        assert client.start(play, [*calls, client.say("Done.")]).wait(120) == 0
        return {answer: not (client.project / f"{play}-{at}.done").exists() for at, answer in enumerate(ANSWERS)}

    wrapped, verdicts = denied("wrapped"), client.verdicts("PreToolUse")
    denying = ("block", "crash") if client.agent == "copilot-cli" else ("block",)
    assert {answer: verdict in denying for answer, verdict in zip(ANSWERS, verdicts, strict=True)} == wrapped
    (client.paths.data_dir / "shim.sh").unlink()
    assert denied("bare") == wrapped
    assert client.verdicts("PreToolUse") == verdicts
    assert len(set(wrapped.values())) == 2
