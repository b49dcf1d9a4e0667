"""Reads Copilot's event logs into events, and writes small ones."""

import json

import msgspec

from gatewatch.collectors.copilot.event_log import EventLogFormat
from gatewatch.times import iso
from tests.support.scratch import RECORDINGS

COPILOT = RECORDINGS / "copilot-cli/1.0.102"
START = 1_798_000_000


def recorded(name):
    (path,) = (COPILOT / name).rglob("events.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


def parse(records, restart=False):
    """With `restart`, the parser is stored and loaded again after each record."""
    path, events = "/none/session-state/one/events.jsonl", []
    parser = EventLogFormat().parser(path, None)
    for each in records:
        parser.feed(each, events)
        if restart:
            parser = EventLogFormat().parser(path, msgspec.msgpack.encode(parser))
    return events


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def record(kind, at=0, agent=None, **data):
    return {"type": kind, "data": data, "timestamp": iso(START + at), "parentId": None, "agentId": agent}


def blocked(reason="Review is missing"):
    return record("hook.end", hookType="agentStop", output={"decision": "block", "reason": reason})


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as log:
        log.writelines(f"{json.dumps(each)}\n" for each in records)
