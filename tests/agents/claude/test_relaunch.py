"""What a headless run gets when it is started again, and when it is not. tests/client has the real client."""

import json
import time
from contextlib import closing

import pytest

from gatewatch.agents.claude.relaunch.flags import kept_flags
from gatewatch.agents.claude.relaunch.launches import launch_folder, read_launch, write_launch
from gatewatch.config.load import parse_config
from gatewatch.control.requests import ByPolicy, Relaunch
from gatewatch.errors import ConfigError, GatewatchError
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import Look
from gatewatch.policies.demands import demands
from tests.support.launched import ended_run
from tests.support.wire import Wire

POLICY = '[[policy]]\nname = "limit"\nfinding = "usage-limit"\naction = "resume"\nattempts = 1\n'
GATE = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "guard.sh"}]}]}}


@pytest.fixture
def project(scratch):
    (scratch / "shop/.claude").mkdir(parents=True)
    return scratch / "shop"


@pytest.fixture
def start(paths):
    def start(request):
        with closing(Wire(open_host(paths, parse_config(POLICY)))) as host:
            host.ask(Look(everything=True))
            return host.execute(host.plan(request).ticket)

    return start


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("-p go --tools= --session-id x --model m", [["--tools="], ["--model", "m"]]),
        ("--disallowedTools A B -p go", [["--disallowedTools", "A", "B"]]),
        ("--print -r --max-turns=3 go --dangerously-skip-permissions", [["--max-turns=3"]]),
        ("-p --plugin-dir a go --plugin-dir b -- --bare", [["--plugin-dir", "a"], ["--plugin-dir", "b"]]),
        ("-p --append-system-prompt --bare", [["--append-system-prompt", "--bare"]]),
    ],
)
def test_flags_are_read_as_the_client_reads_them(given, kept):
    assert kept_flags(given.split()) == kept


def test_it_gets_its_own_flags_mode_and_environment(paths, project, start, monkeypatch):
    secrets = {"ANTHROPIC_API_KEY": "hunter2", "ODD": "q8Zr3kT0vX7mB2nL5cW9yH4d"}
    run = ended_run(paths, project, "--tools", "Read", "--permission-mode", "auto", mode="plan", LEVEL="3", **secrets)
    with pytest.raises(GatewatchError, match="ANTHROPIC_API_KEY, ODD"):
        start(Relaunch(run.id))
    for name, value in (secrets | {"LEVEL": "0", "GATE_OFF": "1"}).items():
        monkeypatch.setenv(name, value)
    assert start(Relaunch(run.id, "Go on")).result == "applied"
    wanted = ["-p", "--resume", run.id, "--permission-mode", "plan", "--tools", "Read"]
    assert (project / "arguments").read_text().split() == wanted
    env = (project / "environment").read_text()
    assert ("\nLEVEL=3\n" in f"\n{env}", "GATE_OFF" in env, "hunter2" in env) == (True, False, True)
    stored = "".join(path.read_text() for path in launch_folder(paths).iterdir())
    assert not any(word in stored for word in (*secrets.values(), "private prompt"))


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--new-limit"], {}, "cannot repeat its flag --new-limit"),
        (["--input-format", "stream-json"], {}, "another program drove it"),
        ([], {"CLAUDE_CODE_ENTRYPOINT": "sdk-py"}, "another program drove it"),
        ([], {"CLAUDE_CODE_SESSION_ID": "outer"}, "another agent started it"),
        (["--settings", '{"env": {"API_TOKEN": "hunter2hunter2"}}'], {}, "--settings seems to hold a secret"),
        (["--plugin-dir", "gates"], {}, "--plugin-dir .*/gates is gone"),
        (["--settings", "/dev/stdin"], {}, "--settings /dev/stdin is gone"),
    ],
)
def test_a_launch_that_cannot_be_repeated_is_refused(paths, project, start, flags, env, cause):
    with pytest.raises(GatewatchError, match=cause):
        start(Relaunch(ended_run(paths, project, *flags, **env).id))


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (GATE, {}, "lost the PreToolUse hook guard.sh"),
        (GATE, GATE | {"disableAllHooks": True}, "lost the PreToolUse hook"),
        ({"permissions": {"deny": ["Bash"]}}, {}, "lost permissions.deny Bash"),
        ({}, {"permissions": {"additionalDirectories": ["/"]}}, "gained permissions.additionalDirectories"),
        ({"sandbox": {"enabled": True}}, {}, "lost sandbox"),
        ({}, {"env": {"GATE_OFF": "1"}}, "gained env.GATE_OFF"),
    ],
)
def test_settings_that_have_widened_refuse_it(paths, project, start, before, after, cause):
    (settings := project / ".claude/settings.json").write_text(json.dumps(before))
    run = ended_run(paths, project)
    settings.write_text(json.dumps(after))
    with pytest.raises(GatewatchError, match=cause):
        start(Relaunch(run.id))
    settings.write_text(json.dumps(before | GATE))
    assert start(Relaunch(run.id)).result == "applied"


def test_what_gatewatch_did_not_see_is_not_started(paths, project, chat, start):
    with pytest.raises(GatewatchError, match="did not see"):
        start(Relaunch(chat.say().id))
    run = ended_run(paths, project).user("Again, with fewer tools", permissionMode="plan").say()
    with pytest.raises(GatewatchError, match="resumed since"):
        start(Relaunch(run.id))


@pytest.mark.parametrize("typed", [False, True])
def test_a_run_under_a_skills_gate_is_not_started_without_it(paths, project, start, typed):
    (skill := project / ".claude/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text(f"---\nhooks: {json.dumps(GATE['hooks'])}\n---\nTidy up.\n")
    run = ended_run(paths, project)
    run.user("<command-name>/tidy</command-name>") if typed else run.run("Skill", skill="tidy")
    with pytest.raises(GatewatchError, match="skill tidy"):
        start(Relaunch(run.say().id))


def test_a_run_is_not_let_out_of_its_sandbox(paths, project, start):
    run = ended_run(paths, project)
    launch = read_launch(paths, run.id)
    launch.confinement["net namespace"] = "net:[1]"
    write_launch(paths, run.id, launch)
    with pytest.raises(GatewatchError, match=r"sandbox.*net namespace"):
        start(Relaunch(run.id))


def test_a_run_that_came_alive_after_the_plan_gets_no_second_writer(paths, project, clients):
    run = ended_run(paths, project)
    with closing(open_host(paths, parse_config(""))) as host:
        host.ask(Look(everything=True))
        ticket = host.plan(Relaunch(run.id)).ticket
        run.register(clients().pid)
        with pytest.raises(GatewatchError, match="it is running"):
            host.execute(ticket)
    assert not (project / "arguments").exists()


@pytest.mark.parametrize(("resets_in", "due"), [(None, False), (600, False), (-600, True)])
def test_a_policy_asks_only_after_a_known_reset(paths, project, chat, engines, resets_in, due):
    chat.add("assistant", message={"content": "Limit"}, isApiErrorMessage=True, quotaLimits={"resetsAt": 1})
    run = ended_run(paths, project, resets=resets_in and time.time() + resets_in)
    with closing(open_host(paths, config := parse_config(POLICY))) as host:
        asked = demands(config.policy[0], host.ask(Look(everything=True)))
        assert [each.session.id for each in asked] == [run.id] * due


def test_a_policy_starts_a_run_once_for_a_limit_and_no_oftener_than_it_may(paths, project, start):
    run = ended_run(paths, project, resets=(resets := time.time() - 600))
    request = ByPolicy("limit", Relaunch(run.id))
    assert start(request).result == "applied"
    for again, cause in ((resets, "for this limit already"), (time.time(), "as often as `attempts` allows")):
        run.add("assistant", message={"content": "Limit"}, isApiErrorMessage=True, quotaLimits={"resetsAt": again})
        with pytest.raises(GatewatchError, match=cause):
            start(request)


@pytest.mark.parametrize("swap", [("usage-limit", "lockout"), ("resume", "end-turn")])
def test_a_policy_resumes_for_nothing_else(swap):
    with pytest.raises(ConfigError, match="only after a usage limit"):
        parse_config(POLICY.replace(*swap))
