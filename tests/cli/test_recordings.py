"""Transcripts written by the real clients, against their known answers."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from gatewatch.agents.registry import AGENTS
from gatewatch.cli.main import cli
from tests.support.scratch import RECORDINGS

GATE_FIELDS = ("event", "hook", "blocks", "streak", "max_streak")
FOLDERS = sorted(path.parent for path in RECORDINGS.rglob("expected.json"))


def ask(*arguments):
    result = CliRunner().invoke(cli, [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def gates(listed):
    return sorted(({field: gate[field] for field in GATE_FIELDS} for gate in listed if gate["blocks"]), key=str)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_recording(folder, monkeypatch):
    client = folder.relative_to(RECORDINGS).parts[0]
    monkeypatch.setenv(next(agent.dir_env for agent in AGENTS if agent.name.startswith(client)), str(folder))
    expected = json.loads((folder / "expected.json").read_text())
    status = ask("status", "--all")
    sessions = status["sessions"]
    allowed = set(expected.pop("may_find", []))
    found = {
        "sessions": len(sessions),
        "refusals": Counter(refusal["kind"] for refusal in ask("refusals")["refusals"]),
        "gates": gates(gate for session in sessions for gate in session["gates"]),
        "cap_hit": any(session["cap"]["hit"] for session in sessions),
        "failures": sum(session["turn"]["failures"] for session in sessions),
        "retry_score": sum(session["turn"]["retry_score"] for session in sessions),
        "findings": sorted({finding["kind"] for session in sessions for finding in session["findings"]} - allowed),
    }
    del expected["about"]
    for key, arrange in (("gates", gates), ("findings", sorted)):
        if key in expected:
            expected[key] = arrange(expected[key])
    assert {key: found[key] for key in expected} == expected
    assert status["skipped"] == {}
    assert ask("status", "--all")["sessions"] == sessions
