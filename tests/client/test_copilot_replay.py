"""A replay against the real Copilot CLI: what a hook is given, and what is made of its answer."""

import json

import pytest

from gatewatch.agents.copilot.replay import replay
from gatewatch.collectors.copilot.collector import CopilotCollector
from gatewatch.collectors.copilot.hook_input import hook_input
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.events import Refused, StopChecked, Thread, ToolCall, ToolResult
from gatewatch.model.session import Session
from tests.client.test_copilot import copilot
from tests.support.copilot_rig import command_hook, delegate, say, shell

__all__ = ["copilot"]
pytestmark = pytest.mark.client

BOTH = {"permissionDecision": "deny", "permissionDecisionReason": "No", "decision": "block", "reason": "No"}


def prints(answer):
    return f"echo '{json.dumps(answer)}'"


ANSWERS = [
    "true",
    prints(BOTH),
    prints({"hookSpecificOutput": BOTH}),
    prints({"permissionDecision": "deny", "decision": "block"}),
    prints({"permissionDecision": "ask", "permissionDecisionReason": "Sure?"}),
    prints({"decision": "block", "reason": "No"}),
    prints({"continue": False, "stopReason": "No"}),
    f"echo Checking; {prints(BOTH)}",
    f"{prints({'type': 'progress', 'message': 'Checking'})}; {prints(BOTH)}",
    f"{prints(BOTH)}; exit 1",
    f"{prints(BOTH)}; exit 2",
    "echo No >&2; exit 2",
    "kill -9 $$",
    f"{prints(BOTH)}; sleep 20",
]


@pytest.mark.parametrize(
    "event", ["preToolUse", "PreToolUse", "postToolUse", "PostToolUse", "subagentStop", "SubagentStop"]
)
def test_a_replay_gets_the_clients_input_and_comes_to_its_verdict(copilot, event):
    shop, log = copilot.project("shop"), copilot.root / "inputs"
    cases = " ".join(f"*@{number}@*) {answer};;" for number, answer in enumerate(ANSWERS))
    body = f'i=$(cat); printf \'["%s", %s]\\n\' "$PWD $COPILOT_HOOK_DIR $MODE" "$i" >> {log}; case $i in {cases} esac'
    copilot.install_hooks(shop, {event: [command_hook(body, timeoutSec=1.5, env={"MODE": "strict"})]})
    marks, stops = [f"@{number}@" for number in range(len(ANSWERS))], event.endswith("Stop")
    copilot.api.plays |= {f"child{mark[1:-1]}": [say(mark), say("Done.")] for mark in marks}
    steps = [delegate(f"child{mark[1:-1]}") if stops else shell(f"echo {mark}") for mark in marks]
    assert copilot.start(shop, "cases", [*steps, say("Done.")]).wait(90) == 0

    def inputs():
        lines = [json.loads(line) for line in log.read_text().splitlines() if "@" in line]
        log.unlink()
        return [(place, given | {"timestamp": type(given["timestamp"])}) for place, given in lines]

    real, (path,) = inputs(), copilot.transcripts()
    (hook,) = CopilotCollector(copilot.home, copilot.root / "etc").setup(str(shop), None).hooks
    cases, calls, subagent = {}, {}, None
    for each in TranscriptEnd(str(path)).read():
        if isinstance(each, Thread):
            subagent = each.subagent
        elif isinstance(each, ToolCall):
            calls[each.id] = each
        elif isinstance(each, Refused):
            cases[subagent or each.call] = (each, subagent, each.kind == "hook")
        elif isinstance(each, StopChecked if stops else ToolResult) and bool(subagent) == stops:
            call = "" if stops else each.call
            cases.setdefault(
                subagent or call, (Refused(each.time, "", "hook", "", hook.event, call=call), subagent, False)
            )
    verdicts = []
    for refusal, subagent, _ in cases.values():
        session = Session(path.parent.name, "copilot-cli", str(shop), "", "ended", files={subagent or "": str(path)})
        verdicts.append(replay(session, hook_input(session, subagent, refusal, calls.get(refusal.call)), hook).blocks)
    refused = [blocked for _, _, blocked in cases.values()]
    assert dict(zip(ANSWERS, verdicts, strict=True)) == dict(zip(ANSWERS, refused, strict=True))
    assert 3 < sum(refused) < len(ANSWERS)
    assert inputs() == real
