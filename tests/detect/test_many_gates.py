"""The work for one gate does not grow with the number of other gates. It is counted in lines run."""

import re
import sys

import pytest

from gatewatch import events
from gatewatch.config import Config
from gatewatch.detect.assess import Facts, assess
from gatewatch.detect.incidents import find_incidents
from gatewatch.detect.log_tally import LogFacts
from gatewatch.detect.tracker import Tracker
from gatewatch.model.setup import HookDef, Setup

# The others look through only the latest few tries, of which these sessions have too few.
COUNTED = re.compile(r"/(?:detect|model)/(?!tries|call_findings|episodes)")


def call(name):
    return [events.Reply(1), events.ToolCall(1, name, f"mcp__{name}", "{}")]


def refused(name, event, on_call=True):
    return events.Refused(1, name, "hook", "No", event, f"/hooks/{name}/guard.sh", name * on_call)


def crash(name):
    return [*call(name), events.HookCrashed(1, "PreToolUse", f"/hooks/{name}/guard.sh", "", name), ran(name)]


def ran(name):
    return events.ToolResult(1, name)


SHAPES = {
    "denials": lambda name: [*call(name), refused(name, "PreToolUse")],
    "a turn each": lambda name: [*call(name), refused(name, "PreToolUse"), *crash("x")[::3], events.Prompt(1, "Go")],
    "objections": lambda name: [*call(name), ran(name), refused(name, "PostToolUse")],
    "stops": lambda name: [*call(name), refused(name, "PreToolUse"), events.Reply(1), refused(name, "Stop", False)],
    "a finding each": lambda name: crash(name) * 3,
}


def lines_run(shape, size):
    names, count = [f"g{number}" for number in range(size)], 0
    hooks = tuple(HookDef("PreToolUse", *[f"/hooks/{name}/guard.sh"] * 2, "settings.json", "user") for name in names)

    def trace(frame, kind, value):
        nonlocal count
        if kind == "call" and not COUNTED.search(frame.f_code.co_filename):
            return None
        count += 1
        return trace

    tracker, before = Tracker("s", None, "claude-code", 10), sys.gettrace()
    sys.settrace(trace)
    try:
        for name in names:
            for event in shape(name):
                tracker.feed(event)
        session = assess(Facts({None: tracker}, None, Setup(hooks=hooks), LogFacts(), None), Config(), 2).session
        find_incidents([session])
    finally:
        sys.settrace(before)
    assert len(session.gates) >= size
    return count


@pytest.mark.parametrize("shape", SHAPES)
def test_each_further_gate_takes_as_much_work_as_the_last(shape):
    few, more, most = (lines_run(SHAPES[shape], size) for size in (10, 20, 30))
    assert most - more <= 1.05 * (more - few)
