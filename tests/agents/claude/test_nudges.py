"""The nudge hook, run as the client runs it."""

import json
import shutil
import subprocess

import pytest

from gatewatch.agents.claude.nudges.install import nudge_hooks, nudge_script, write_nudge_files
from gatewatch.config.load import load_config
from tests.support.overnight import configure
from tests.support.transcript import Transcript

RETRY = "Same error again. Let me try again."


class Agent(Transcript):
    def __init__(self, paths, settings=""):
        super().__init__(paths.claude_dirs[0], project=paths.home)
        configure(paths, f"[nudges]\nenabled = true\n{settings}")
        config = load_config(paths.config_file)
        write_nudge_files(paths, config)
        self.hooks = nudge_hooks(paths, config)
        self.prompt()

    def hook(self, event, **fields):
        given = {
            "session_id": self.id,
            "transcript_path": str(self.path),
            "cwd": self.project,
            "hook_event_name": event,
        }
        command = self.hooks[event][0]["hooks"][0]["command"]
        done = subprocess.run(command, shell=True, input=json.dumps(given | fields), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]

    def stop(self, text=RETRY, **fields):
        return self.say(text).hook("Stop", last_assistant_message=text, **fields)

    def fail(self):
        said = self.call().hook("PostToolUseFailure", tool_use_id=self.last_call)
        self.result("Exit code 1", error=True)
        return said


def test_they_are_off_by_default(paths):
    assert nudge_hooks(paths, load_config(paths.config_file)) == {}


def test_an_old_client_keeps_the_event_that_it_cannot_read_out_of_the_settings(paths):
    Transcript(paths.claude_dirs[0]).prompt()
    assert "PostToolBatch" in Agent(paths).hooks
    Transcript(paths.claude_dirs[0], version="2.0.76").prompt()
    assert set(Agent(paths).hooks) == {"Stop", "PostToolUseFailure"}


def test_text_and_limits_are_settings(paths):
    agent = Agent(paths, 'playbook = "docs/FIX.md"\nretry = {limit = 2, text = "{count}: see {playbook} {x}"}')
    assert [agent.stop() for _ in range(3)] == ["(gatewatch) 4: see docs/FIX.md {x}"] * 2 + [""]


def test_the_last_message_counts_before_it_is_written(paths):
    assert "retrying" in Agent(paths).hook("Stop", last_assistant_message=RETRY)


def test_a_new_prompt_starts_the_counts_again(paths):
    agent = Agent(paths)
    agent.say("Same error.").deny().deny().prompt()
    assert not agent.fail()
    assert not agent.stop("Let me try again.")


@pytest.mark.parametrize(
    ("settings", "fields"),
    [("", {"stop_hook_active": True}), ("skip_without_playbook = true", {}), ('skip_projects = ["home"]', {})],
)
def test_skip_conditions(paths, settings, fields):
    assert not Agent(paths, settings).stop(**fields)


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize(
    ("step", "silences"),
    [
        (lambda agent: agent.run(command="cd docs && sed -n 1,40p ../DEBUGGING.md"), True),
        (
            lambda agent: agent.user("<command-message>x</command-message>\n<command-name>/kit:debug</command-name>"),
            True,
        ),
        (lambda agent: agent.attach("file", filename="/shop/DEBUGGING.md"), True),
        (lambda agent: agent.run(command="ls DEBUGGING.md; cat x > DEBUGGING.md"), False),
        (lambda agent: agent.run("Read", file_path="/shop/OLD_DEBUGGING.md"), False),
        (lambda agent: agent.run("Write", file_path="/shop/DEBUGGING.md"), False),
        (lambda agent: agent.call("Read", file_path="/shop/DEBUGGING.md").result("No file", error=True), False),
        (lambda agent: agent.run("Skill", skill="deploy").say("I should read DEBUGGING.md"), False),
    ],
)
def test_only_a_real_read_or_a_named_skill_silences(paths, step, silences):
    agent = Agent(paths, 'skills = ["debug"]')
    step(agent)
    assert bool(agent.prompt().stop()) != silences


def test_a_read_far_back_in_a_long_session_counts(paths):
    agent = Agent(paths).run("Read", file_path="/shop/DEBUGGING.md")
    for _ in range(20):
        agent.call().result("x" * (1 << 20))
    assert not agent.stop()
    assert '"helped":true' in next((paths.state_dir / "nudges").iterdir()).read_text()


@pytest.mark.parametrize("fault", ["package", "script", "config", "state"])
def test_a_broken_installation_is_silent(paths, fault):
    agent, script = Agent(paths), nudge_script(paths)
    if fault == "package":
        script.write_text(script.read_text().replace("-m gatewatch", "-m removed"))
    elif fault == "script":
        shutil.rmtree(paths.data_dir)
    elif fault == "config":
        paths.config_file.write_text("[nudges")
    else:
        paths.state_dir.parent.mkdir(parents=True, exist_ok=True)
        paths.state_dir.touch()
    assert agent.stop() == ""


def test_a_script_that_the_first_release_installed_still_nudges(paths):
    agent, script = Agent(paths), nudge_script(paths)
    assert "-m gatewatch.agents.claude.nudges " in script.read_text()
    script.write_text(script.read_text().replace("gatewatch.agents.claude.nudges", "gatewatch.overnight.nudges"))
    assert any(agent.stop() for _ in range(3))
