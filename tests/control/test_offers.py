"""Advice, offers and planners agree: over every recording, as it was left and as if it still ran, and over the demo."""

import json
import re
import shlex
import shutil
from contextlib import closing

import psutil
import pytest
from click.testing import CliRunner

from gatewatch.cli.main import cli
from gatewatch.collectors.claude.collector import ClaudeCollector
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.config import Config
from gatewatch.config.load import load_config
from gatewatch.control import requests
from gatewatch.demo.stage import demo_environment, simulated_night
from gatewatch.errors import GatewatchError
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import Look
from gatewatch.model.process import Presence, Process
from gatewatch.system.liveness import start_time
from tests.support.rig import wait_for
from tests.support.scratch import RECORDINGS
from tests.support.wire import Wire

FOLDERS = sorted(path.parent for path in RECORDINGS.rglob("expected.json"))
NAMED_ACTION = re.compile(r"`(?:gatewatch )?([a-z-]+)(?: \w+)?`")
LIVES = {
    "headless": ("busy", {"headless": True}),
    "at a terminal": ("busy", {}),
    "idle": ("idle", {}),
    "in a daemon": (None, {"shared": True}),
}


def look(paths, config):
    with closing(open_host(paths, config)) as host:
        return host.ask(Look(everything=True))


def check_advice(snapshot):
    """Each command is typed as it stands, and its question answered with no."""
    findings = [
        each for session in snapshot.sessions for part in (session, *session.subagents) for each in part.findings
    ]
    commands = {each.command for each in (*findings, *snapshot.incidents) if each.command}
    for command in commands:
        done = CliRunner().invoke(cli, shlex.split(command)[1:], input="n\n", catch_exceptions=False)
        planned = "cancelled; nothing was changed" in done.stderr
        assert planned or (done.exit_code < 2 and not done.stderr), f"{command}: {done.stderr}"
    return commands


def check_offers(paths, config):
    """What is offered is planned, and what is not is refused for the reason given."""
    with closing(Wire(open_host(paths, config))) as host:
        snapshot = host.ask(Look(everything=True))
        for session in snapshot.sessions:
            plain = (requests.EndTurn, requests.Resume, requests.Attach, requests.Interrupt, requests.Kill)
            asked = [(kind(session.id), session.offers[kind.action]) for kind in plain]
            asked.append((requests.Note(session.id, "Words"), session.offers["note"]))
            for gate in session.gates:
                asked.append((requests.Bypass([(session.id, gate.key)]), gate.offers["bypass"]))
                asked.append((requests.Note(session.id, "Words", gate.key), gate.offers["explain"]))
                asked.append((requests.TryGate(session.id, gate.key), gate.offers["test-gate"]))
            for request, why_not in asked:
                try:
                    refusal = "" if host.plan(request) else "no preview"
                except GatewatchError as error:
                    refusal = str(error)
                assert refusal == why_not, request
                for action in ("interrupt" if "or interrupt" in why_not else "", *NAMED_ACTION.findall(why_not)):
                    assert not session.offers.get(action), f"{action} is not offered, yet: {why_not}"
    return snapshot


def define_hooks(file, sessions, form, env):
    """Each named gate gets its hook, and an event with an unnamed one gets a hook to suspect."""
    table = {}
    for event, command in {(gate.event, gate.hook or "./only.sh") for each in sessions for gate in each.gates}:
        table.setdefault(event, []).append({"hooks": [{"type": "command", "command": command, **form}]})
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"hooks": table, "env": env}))


def cut_short(folder, share):
    """Most recordings end after their trouble has."""
    for file in folder.rglob("*.jsonl"):
        lines = file.read_bytes().splitlines(keepends=True)
        file.write_bytes(b"".join(lines[: round(len(lines) * share)]))


@pytest.mark.slow(but_one_in=22)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
@pytest.mark.parametrize("share", [1, 0.7], ids=["whole", "cut short"])
def test_over_a_recording(folder, share, paths, clients, monkeypatch):
    is_codex = (folder / "sessions").is_dir()
    home = shutil.copytree(folder, (paths.codex_dirs if is_codex else paths.claude_dirs)[0])
    cut_short(home, share)
    finished = check_offers(paths, Config())
    check_advice(finished)

    pid = clients().pid
    own, policy = home / "settings.json", paths.managed_dir / "managed-settings.json"
    no_hooks, shell, exec_form = (
        (own, [], {}, {}),
        (own, finished.sessions, {}, {}),
        (own, finished.sessions, {"args": []}, {}),
    )
    shim_overridden = (policy, [], {}, {"CLAUDE_CODE_SHELL_PREFIX": "/bin/other"})
    managed_twins = (policy, finished.sessions, {}, {})
    for settings in [no_hooks] if is_codex else [no_hooks, exec_form, shell, shim_overridden, managed_twins]:
        define_hooks(*settings)
        for status, fields in LIVES.values():
            process = Process(pid, start_time(psutil.Process(pid)), **fields)
            live = [Presence(each.id, str(home), True, process, status, arguments=("x",)) for each in finished.sessions]
            monkeypatch.setattr(CodexCollector if is_codex else ClaudeCollector, "presences", lambda _, live=live: live)
            snapshot = check_offers(paths, Config())
            assert all(session.alive for session in snapshot.sessions)
            check_advice(snapshot)


@pytest.mark.slow
def test_over_the_demo(monkeypatch):
    with simulated_night() as paths:
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"):
            monkeypatch.delenv(name, raising=False)
        for name, value in demo_environment(paths.home).items():
            monkeypatch.setenv(name, value)
        config = load_config(paths.config_file)
        assert wait_for(lambda: sum(each.can("answer") for each in look(paths, config).sessions) == 2, 60)
        advised = {command.split()[1] for command in check_advice(look(paths, config))}
        check_offers(paths, config)
    assert advised >= {"test-gate", "supervisor", "resume", "answer", "refusals", "doctor"}
