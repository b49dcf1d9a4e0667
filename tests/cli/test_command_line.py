import json
import os
import shutil
import subprocess

import pytest

from gatewatch import __version__
from gatewatch.config.load import load_config
from tests.support.scratch import GATEWATCH, run_gatewatch
from tests.support.transcript import Transcript

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e[/][bold]"


def test_version():
    assert run_gatewatch("--version").stdout == f"gatewatch {__version__}\n"


def test_help_lists_commands_that_all_load():
    done = run_gatewatch("--help")
    assert done.returncode == 0 and "supervisor" in done.stdout


def test_completion_completes_a_command():
    assert "_GATEWATCH_COMPLETE" in run_gatewatch("completion", "zsh").stdout
    asking = {"_GATEWATCH_COMPLETE": "bash_complete", "COMP_WORDS": "gatewatch sta", "COMP_CWORD": "1"}
    assert run_gatewatch(env=os.environ | asking).stdout == "plain,status\n"


def test_an_empty_status_says_where_it_looked(claude):
    done = run_gatewatch("status")
    assert done.returncode == 0 and str(claude) in done.stdout and "gatewatch demo" in done.stdout


def test_check_exits_3_only_while_a_live_session_is_stuck(chat, clients):
    chat.blocked_stops(3, tool_between=True)
    assert run_gatewatch("status", "--check").returncode == 0
    chat.register(clients().pid)
    done = run_gatewatch("status", "--check")
    assert done.returncode == 3 and "STORM" in done.stdout and "3 stops in a row" in done.stdout


@pytest.mark.parametrize("arguments", [["status"], ["status", "--json"], ["refusals"], ["refusals", "--json"]])
def test_transcript_text_never_reaches_the_terminal_as_codes(claude, arguments):
    chat = Transcript(claude, project=f"/home/{HOSTILE[:10]}").prompt()
    for _ in range(3):
        chat.deny(f"g{HOSTILE}", HOSTILE, command=HOSTILE)
    output = run_gatewatch(*arguments).stdout
    assert "owned" in output and not set(output) & set("\x1b\x07\x9b\u202e")


def test_flags_name_several_folders_before_or_after_the_command(scratch):
    for name in ("one", "two"):
        Transcript(scratch / name).prompt()
    done = run_gatewatch("--claude-dir", scratch / "one", "status", "--claude-dir", scratch / "two", "--json")
    assert len(json.loads(done.stdout)["sessions"]) == 2


def test_watching_writes_only_to_its_own_folders(paths, chat, clients):
    def others():
        return {
            p: p.stat().st_mtime_ns for p in paths.home.parent.rglob("*") if p.is_file() and "gatewatch" not in p.parts
        }

    chat.deny().blocked_stops(3).register(clients().pid)
    before = others()
    assert run_gatewatch("status").returncode == run_gatewatch("refusals").returncode == 0
    assert others() == before


def test_a_closed_pipe_is_no_crash(claude):
    for _ in range(200):
        Transcript(claude).prompt()
    command = subprocess.Popen([*GATEWATCH, "status", "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    command.stdout.close()
    assert b"Traceback" not in command.stderr.read()
    command.wait()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[detect]\nstorm_stop = 3", ["detect.storm_stop", "storm_stops"]),
        ('[detect]\nfailures = "3"', ["detect.failures", "whole number"]),
        ('[detect]\nrecent = "a day"', ["detect.recent", "10m"]),
        ('[retry]\nscope = "all"', ["retry.scope", '"window"']),
        ("[retry.patterns]\n'(' = 1", ["retry", "regular expression"]),
        ("[[gate]]\nexpected = true", ["gate[0].match", "add it"]),
        ('[gate]\nmatch = "x"', ["gate", "[[name]]"]),
        ("[[gate]]\nmatch = “x”", ["line 2", "match", "curly"]),
        ('[[hook_log]]\npath = "a"\nformat = "text"\nregex = "x"', ["hook_log[0]", "(?P<time>"]),
    ],
)
def test_a_wrong_config_names_the_file_the_key_and_the_fix(paths, text, words):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text(text)
    done = run_gatewatch("status")
    assert done.returncode == 2
    assert [word for word in (str(paths.config_file), *words) if word not in done.stderr] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_as_windows_saves_it(scratch, encoding):
    path = scratch / "my config.toml"
    path.write_bytes('[[gate]]\r\n\tmatch   =  "prüfen"  \r\n'.encode(encoding))
    assert load_config(path).gate[0].match == "prüfen"


def test_folders_may_hold_spaces_and_accents(scratch, chat, claude):
    moved = shutil.move(claude, scratch / "Zoë's files")
    env = os.environ | {"CLAUDE_CONFIG_DIR": str(moved), "XDG_STATE_HOME": str(scratch / "é t a t?")}
    assert json.loads(run_gatewatch("status", "--json", env=env).stdout)["sessions"][0]["id"] == chat.id


def test_json_advises_a_restart_for_a_lockout_behind_a_daemon_that_is_down(paths, scratch, chat, clients):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text(
        f'[[supervisor]]\nname = "d"\nmatch = "guard"\nprobe = "unix:{scratch}/s"\nstart = "x"'
    )
    chat.deny().deny().deny().register(clients().pid)
    (session,) = json.loads(run_gatewatch("status", "--json").stdout)["sessions"]
    assert session["findings"][0]["command"].startswith("gatewatch supervisor restart")


def test_read_only_holds_after_the_command_too(claude, chat):
    done = run_gatewatch("install", "--yes", "--read-only")
    assert (done.returncode, "read-only" in done.stderr, (claude / "settings.json").exists()) == (1, True, False)
