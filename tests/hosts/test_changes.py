"""Snapshots as changes, and back."""

import random

import pytest
from msgspec import inspect
from msgspec.structs import replace

from gatewatch.detect.incidents import summarise_gates
from gatewatch.detect.status_word import worst_first
from gatewatch.hosts.wire.arrival import Arrival
from gatewatch.hosts.wire.changes import Sent, changed, has_news, sent_fields
from gatewatch.hosts.wire.messages import Changes
from gatewatch.model.finding import SEVERITY, Finding
from gatewatch.model.process import Process
from gatewatch.model.questions import question_about
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup
from gatewatch.model.snapshot import Snapshot
from tests.support.made_up import Maker
from tests.support.wire import sent

ARRIVAL = Arrival(None, 0.0)
PLAIN = {
    inspect.StrType: ["", "a", "/b", "/b/c", "ü\n'\""],
    inspect.IntType: [1, 2, 900],
    inspect.FloatType: [0.0, 1.5, 1_790_000_000.25],
}


def across(before, changes):
    return changed(before, sent(changes, Changes), ARRIVAL)


def session(key="s", **fields):
    return Session(key, "claude-code", "/shop", "", "working", **fields)


@pytest.mark.parametrize("seed", range(12))
def test_changes_add_up_to_the_snapshot_that_they_came_from(seed):
    chance = random.Random(seed)
    maker = Maker(chance, PLAIN, host=[None], stale=[False])

    def of_known_kinds(findings):
        return [replace(each, kind=chance.choice(list(SEVERITY))) for each in findings]

    def valid(made):
        subagents = [replace(each, findings=of_known_kinds(each.findings)) for each in made.subagents]
        return replace(made, findings=of_known_kinds(made.findings), subagents=subagents)

    def altered(value):
        names = chance.sample(list(sent_fields(type(value))), chance.choice([0, 1, 1, 3]))
        return replace(value, **{name: maker.field(type(value), name) for name in names})

    far, near, memory = Snapshot(0), Snapshot(0), Sent()
    for step in range(40):
        kept = (each for each in far.sessions if chance.random() > 0.1)
        sessions = {each.id: each if chance.random() < 0.5 else valid(altered(each)) for each in kept}
        sessions.setdefault(key := f"s{chance.randrange(9)}", valid(replace(maker.make(Session), id=key)))
        far = replace(altered(far), time=step * 60.0, sessions=sorted(sessions.values(), key=worst_first))
        far.progress = far.progress and (min(far.progress), max(far.progress))
        memory = Sent() if chance.random() < 0.05 else memory
        near = across(near, memory.changes(far))
        without_settings = [replace(each, setup=Setup()) for each in far.sessions]
        assert near == replace(far, time=0, sessions=without_settings, gates=summarise_gates(far.sessions))
        assert not has_news(memory.changes(far))


def test_only_the_field_that_changed_is_sent_and_other_sessions_stay_the_same_objects():
    memory = Sent()
    near = across(Snapshot(0), memory.changes(Snapshot(1, [session("a"), session("b")])))
    changes = memory.changes(Snapshot(2, [session("a"), session("b", tokens=5)]))
    assert (changes.fields, {key: list(fields) for key, fields in changes.sessions.items()}) == ({}, {"b": ["tokens"]})
    assert across(near, changes).sessions[0] is near.sessions[0]


def test_load_alone_is_sent_only_now_and_then():
    memory = Sent()

    def sends(time, **process):
        return has_news(memory.changes(Snapshot(time, [session(process=Process(7, 1.0, **process))])))

    assert [sends(100, cpu=1.0), sends(101, cpu=2.0), sends(102, memory=9), sends(131, memory=9)] == [1, 0, 0, 1]
    assert sends(132, memory=9, tmux="a:@1.%1")


def test_a_session_with_an_odd_id_costs_only_itself():
    far = Snapshot(1, [session("fine"), session("\udce9\x1b"), session("x" * 999)])
    near = across(Snapshot(0), Sent().changes(far))
    assert [each.id for each in near.sessions] == ["fine"] and "2 sessions with an id" in near.notices[0].text


def test_a_call_that_waits_to_be_allowed_arrives_exactly():
    asked = question_about("Bash", {"command": "true\r\nrm -r \x1b[8m~\u202e", "id": 2**60 + 1}, "q1")
    near = across(Snapshot(0), Sent().changes(Snapshot(1, [session(questions=[asked])])))
    assert near.sessions[0].questions[0].input == asked.input


def test_advice_is_addressed_to_its_host_and_a_gates_own_words_are_not():
    said = "Run `gatewatch bypass 1f0c`."
    finding = Finding("lockout", "stuck", "", "", said, "gatewatch bypass 1f0c", [said])
    there = Arrival("build", 0.0).take(finding)
    assert (there.action, there.command) == (said.replace("c`", "c --host build`"), f"{finding.command} --host build")
    assert there.evidence == [said]
