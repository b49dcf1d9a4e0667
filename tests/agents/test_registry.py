"""One entry in the registry is all that a new client needs, to be watched and acted on."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.support.scratch import REPOSITORY


def run(*arguments, **env):
    command = [sys.executable, "-m", "tests.agents.toy", *map(str, arguments)]
    done = subprocess.run(command, cwd=REPOSITORY, env=os.environ | env, capture_output=True, text=True, input="")
    done.said = done.stdout + done.stderr
    return done


def ask(*arguments, **env):
    return json.loads(run(*arguments, "--json", **env).stdout)


class Toy:
    """A live session, whose Stop hook has blocked five stops."""

    def __init__(self, folder, project, pid):
        self.folder, self.project, self.hook = folder, project, f"{project}/review.sh"
        self._time = time.time() - 20
        folder.mkdir()
        (folder / "stop-hook").write_text(self.hook)
        (folder / "top.pid").write_text(str(pid))
        self.write("asked", "Spin.")
        for _ in range(5):
            self.write("blocked", "Not reviewed")

    def write(self, kind, text):
        self._time += 1
        record = {"toy": kind, "at": self._time, "in": str(self.project), "text": text, "by": self.hook}
        with open(self.folder / "top.toy", "a") as file:
            print(json.dumps(record), file=file)


@pytest.fixture
def toy(paths, scratch, clients):
    process = clients()
    toy = Toy(paths.home / ".toy", scratch, process.pid)
    toy.process = process
    return toy


def configure(paths, text):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text(text)


@pytest.mark.slow
def test_it_is_watched_by_every_command(toy):
    (session,) = ask("status")["sessions"]
    assert (session["agent"], session["stuck"], session["gates"][0]["streak"]) == ("toy", True, 5)
    assert len(ask("refusals")["refusals"]) == 5
    assert "Spin." in [entry["text"] for entry in ask("report", "--since", "1h")["sessions"][0]["timeline"]]
    assert ask("compare", toy.folder / "top.toy")["groups"][0]["runs"][0]["refusals"] == 5
    assert f"{toy.hook} is missing" in run("doctor").said


@pytest.mark.slow(but_one_in=4)
@pytest.mark.parametrize("way", ["flag", "flag after the command", "variable", "config"])
def test_its_folder_is_named_in_every_way(toy, paths, scratch, way):
    moved = toy.folder.rename(scratch / "elsewhere")
    assert "-dir or --toy-dir" in run("status").said
    configure(paths, f'[sources]\ntoy_dirs = ["{moved}"]' * (way == "config"))
    words = {"flag": ["--toy-dir", moved, "status"], "flag after the command": ["status", "--toy-dir", moved]}
    env = {"TOY_HOME": str(moved)} if way == "variable" else {}
    assert [session["id"] for session in ask(*words.get(way, ["status"]), **env)["sessions"]] == ["top"]


def test_the_watchers_unit_keeps_its_flag_and_its_variable():
    unit = run("--toy-dir", "/srv/toys", "watch", "--print-unit", "--manager", "systemd", TOY_HOME="/srv/home").stdout
    assert '"--toy-dir=/srv/toys"' in unit and '"TOY_HOME=/srv/home"' in unit


@pytest.mark.slow
def test_its_gate_is_opened_by_a_bypass_file_and_shut_again(toy, paths):
    assert ask("status")["sessions"][0]["findings"][0]["command"] == "gatewatch interrupt top"
    configure(paths, '[[gate]]\nmatch = "review.sh"\ntoken = "pass"')
    advised = ask("status")["sessions"][0]["findings"][0]["command"]
    assert advised == "gatewatch bypass top --gate review.sh"
    assert run(*advised.split()[1:], "--yes", "--wait", "0").returncode == 0
    assert (toy.project / "pass").exists()
    assert run("revoke", "--all", "--yes").returncode == 0
    assert not (toy.project / "pass").exists()


@pytest.mark.slow
def test_its_driver_decides_what_else_can_be_done(toy):
    offers = ask("status")["sessions"][0]["offers"]
    assert (offers["note"], offers["kill"]) == ("", "")
    refused = run("end-turn", "top", "--yes")
    assert refused.returncode == 1 and offers["end-turn"] and offers["end-turn"] in refused.said
    assert run("note", "top", "Ask for a review.", "--yes").returncode == 0
    assert (toy.folder / "top.inbox").read_text().strip() == "Ask for a review."
    assert run("kill", "top", "--yes").returncode == 0
    assert toy.process.poll() is not None


@pytest.mark.slow
def test_it_cannot_free_itself_whatever_folder_it_names(toy, scratch):
    hiding = ("--toy-dir", scratch / "none", "uninstall", "--yes")
    assert "from inside agent session top" in run(*hiding, TOY_SESSION="top").said
    assert run(*hiding).returncode == 0
    toy.write("runs", "tmux new -d 'gatewatch uninstall --yes'")
    assert "a tool call of agent session top" in run(*hiding).said
