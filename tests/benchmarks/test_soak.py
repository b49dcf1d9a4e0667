"""The soak's checks can fail."""

import json
import subprocess
from collections import Counter
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.soak.counts import Counts, Gate, in_history, in_status
from benchmarks.soak.gates import Gates
from benchmarks.soak.growth import Growth, Use
from benchmarks.soak.seats import spread

STOP, TOOL = Gate("far", "codex", "one", "Stop", "review"), Gate("far", "codex", "one", "PreToolUse", "guard")
BLOCKS = [STOP, STOP, TOOL]


def problems(status=BLOCKS, history=BLOCKS, hooks=BLOCKS, kinds=(("far", "codex"),)):
    """Through the JSON that `status` and `refusals` print."""

    def place(gate):
        return {"host": None if gate.host == "local" else gate.host, "agent": gate.agent}

    sessions = [
        place(gate) | {"id": gate.session, "gates": [{"event": gate.event, "label": f"{gate.script}.sh", "blocks": n}]}
        for gate, n in Counter(status).items()
    ]
    refusals = [
        place(gate) | {"session": gate.session, "event": gate.event, "command": None, "hook": f"/x/{gate.script}.sh"}
        for gate in history
    ]
    return Counts(Counter(hooks), in_status({"sessions": sessions}), in_history({"refusals": refusals})).problems(kinds)


def test_equal_counts_pass():
    assert problems() == []


@pytest.mark.parametrize("account", ["status", "history"])
@pytest.mark.parametrize("shown", [0, 1, 3])
def test_a_lost_or_doubled_block_fails(account, shown):
    counts = {"status": 2, "history": 2, account: shown}
    expected = "far codex one Stop review: hook 2, status {status}, history {history}".format(**counts)
    assert problems(**{account: [TOOL, *[STOP] * shown]}) == [expected]


@pytest.mark.parametrize("account", ["status", "history"])
@pytest.mark.parametrize("field", Gate._fields)
def test_a_block_in_the_wrong_place_fails_though_the_total_is_right(account, field):
    assert len(problems(**{account: [STOP, STOP._replace(**{field: "local"}), TOOL]})) == 2


def test_a_client_that_missed_a_gate_fails_though_all_agree():
    found = problems([STOP], [STOP], [STOP], [("far", "codex"), ("local", "codex")])
    missed = ["far codex made no PreToolUse", "local codex made no Stop", "local codex made no PreToolUse"]
    assert found == [f"{each} blocks" for each in missed]


@pytest.mark.parametrize(
    ("late", "grown"), [(Use(54, 21), []), (Use(56, 20), ["memory"]), (Use(50, 23), ["open files"])]
)
def test_growth_of_over_a_tenth_after_warming_up_fails(late, grown):
    growth = Growth("watch", psutil.Process())
    growth.samples = [*[Use(10, 5)] * 3, *[Use(50, 20)] * 9, late, late, Use(500, 200)]
    assert growth.problems() == [f"watch: {what} grew by over a tenth" for what in grown]


def test_the_gates_count_each_block_and_nothing_else(tmp_path):
    gates = Gates(tmp_path / "a folder")
    bodies = gates.bodies(lambda event, reason: "exit 2")

    def call(event, **fields):
        return subprocess.run(["sh", "-c", bodies[event]], input=json.dumps(fields), text=True).returncode

    assert [call("PreToolUse", sessionId="one", command=word) for word in ("forbidden", "allowed")] == [2, 0]
    assert [call("Stop", session_id="two"), call("Stop")] == [2, 2]
    gates.give_way()
    assert call("Stop", session_id="two") == 0
    assert sorted(gates.blocks()) == [("", "Stop"), ("one", "PreToolUse"), ("two", "Stop")]


@pytest.mark.parametrize(("count", "variants"), [(8, [[0], [1]]), (16, [[0, 1], [1, 0]])])
def test_every_client_runs_on_each_host_and_both_versions_are_used(count, variants):
    started = {}

    def client(host, agent):
        def start(play, steps, variant):
            started.setdefault((host, agent), []).append(variant % 2)

        return SimpleNamespace(agent=agent, start=start, say=lambda *_: {}, shell=lambda *_, delay: {})

    hosts = [SimpleNamespace(name=host, clients=[client(host, agent) for agent in "abcd"]) for host in ("local", "far")]
    for seat in spread(hosts, count, replies=3, pause=1):
        seat.start()
    assert started == {(host.name, agent): variants[n] for n, host in enumerate(hosts) for agent in "abcd"}
