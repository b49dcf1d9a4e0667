"""Reads rollouts into events, and writes small ones."""

import json

import msgspec

from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.events import Thread
from tests.support.scratch import RECORDINGS

CODEX = RECORDINGS / "codex/0.177.3"
THREAD = "01a2ab9e-f254-7cd1-a856-92c6378f002c"
NAME = f"rollout-2026-12-25T05-14-10-{THREAD}.jsonl"


def recorded(name):
    return sorted((CODEX / name).rglob("rollout-*"))


def records_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def parse(records, path=NAME, restart=False):
    """With `restart`, the parser is stored and loaded again after each record."""
    parser, events = RolloutFormat().parser(str(path), None), []
    for each in records:
        parser.feed(each, events)
        if restart:
            parser = RolloutFormat().parser(str(path), msgspec.msgpack.encode(parser))
    return events


def read(path):
    return parse(records_of(path), path)


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def kinds(events):
    return [type(event).__name__ for event in events if not isinstance(event, Thread)]


def record(kind, payload):
    return {"timestamp": "2026-12-25T05:14:10.000Z", "type": kind, "payload": payload}


def meta(**fields):
    return record("session_meta", {"id": THREAD, "cwd": "/shop", **fields})


def event(kind, **fields):
    return record("event_msg", {"type": kind, **fields})


def item(kind, **fields):
    return record("response_item", {"type": kind, **fields})


def ran(command, exit_code=0, call="exec-1", output="", **fields):
    status = "failed" if exit_code else "completed"
    execution = {"type": "CommandExecution", "id": call, "command": ["/bin/bash", "-lc", command], "status": status}
    return event("item_completed", item=execution | {"exit_code": exit_code, "aggregated_output": output}, **fields)
