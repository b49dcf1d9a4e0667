"""Skimming must never differ from decoding every record."""

import json
import random

import pytest

from benchmarks import corpus
from gatewatch.collectors.claude.parser import ClaudeParser
from tests.support.plain_read import both_readings
from tests.support.scratch import RECORDINGS
from tests.support.transcript import Transcript

RECORDED = sorted((RECORDINGS / "claude-code").rglob("projects/**/*.jsonl"))
ODD_VALUES = [None, True, False, 0, -5, 1.5, 1 << 70, "", "x", "<synthetic>", [], [{}], ["x"], {}, {"agentId": "a"}]
ODD_TIMES = ["2026-12-25T05:14:10", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00", "2026-12-25T05:14:10.1234569Z"]


def conversation(claude, **more):
    chat = Transcript(claude, start=1.8e9, **more).prompt().say()
    for tool, given in (
        ("Bash", {"command": "git commit -m x"}),
        ("Write", {"file_path": "/a/settings.json", "content": "{}"}),
        ("TaskUpdate", {"status": "completed"}),
        ("Agent", {"prompt": "Look"}),
    ):
        chat.reply({"type": "text", "text": "I will try again."}, chat.tool_use(tool, **given))
        result = {"type": "tool_result", "tool_use_id": chat.last_call, "content": "ok", "is_error": False}
        chat.user([result], toolUseResult={"status": "completed"}, toolEndsTurn=False, gitBranch="main")
    return chat.add("attachment", attachment={"type": "todo"}).add("progress", data={}).say()


def places(value):
    for key, inner in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield value, key
        yield from places(inner)


def assert_alike(path):
    skimmed, plain = both_readings(path)
    assert skimmed == plain
    return skimmed


def test_recordings():
    assert len(RECORDED) > 20
    assert sum(len(assert_alike(path).history_rows.refusals) for path in RECORDED) > 100


def test_most_lines_are_skimmed(claude, monkeypatch):
    (path,) = corpus.build(claude, 1_000_000, 1).glob("projects/*/*.jsonl")
    fed, feed = [], ClaudeParser.feed
    monkeypatch.setattr(ClaudeParser, "feed", lambda *given: fed.append(1) or feed(*given))
    assert_alike(path)
    lines = path.read_bytes().count(b"\n")
    assert lines < len(fed) < 1.15 * lines


@pytest.mark.parametrize("thread", ["main", "subagent", "old"])
def test_a_field_that_is_missing_or_has_any_other_value(claude, thread):
    more = {"subagent": {"parent": Transcript(claude)}, "old": {"version": "2.1.50"}}.get(thread, {})
    chat, chooser = conversation(claude, **more), random.Random(thread)
    lines, damaged = chat.path.read_text().splitlines(), 0
    for _ in range(150):
        records = [json.loads(line) for line in lines]
        for record in chooser.sample(records, 3):
            holder, key = chooser.choice(list(places(record)))
            if chooser.random() < 0.2:
                del holder[key]
            else:
                holder[key] = chooser.choice(ODD_TIMES if key == "timestamp" else ODD_VALUES)
        records.insert(chooser.randrange(len(records)), chooser.choice(records))
        chat.path.write_text("".join(json.dumps(record) + "\n" for record in records))
        damaged += assert_alike(chat.path).cursor.damaged
    assert damaged


def test_damage_counts_in_a_field_that_is_never_decoded(claude):
    chat = conversation(claude)
    line = chat.line("progress", data={"output": "MIDDLE"})
    for broken in (line.replace(b"MIDDLE", b'"'), line[:-20] + b"\n", b"[]\n", line.replace(b'"MIDDLE"', b"tru")):
        chat.raw(broken).say()
    for recovered in (b"\xff", b"\\ud800", b"\\q", b"\x01"):
        chat.raw(line.replace(b"MIDDLE", recovered)).say()
    assert assert_alike(chat.path).cursor.damaged == 4
