"""Whether one call of the nudge hook draws a nudge.

A batch is read only if its text looks like an error, so a refusal in unusual words draws its nudge at the next failure.
Until the search for the playbook is complete, the hook stays silent.
"""

import os
from pathlib import Path

from gatewatch.agents.claude.nudges.helped import search
from gatewatch.agents.claude.nudges.memory import Memory, remembered
from gatewatch.agents.claude.nudges.turn import latest_turn
from gatewatch.collectors.claude.hook_call import HookCall
from gatewatch.config import Config
from gatewatch.detect.retry import Said, retry_score
from gatewatch.text import OWN_MARK


def nudge(call: HookCall, config: Config, state_dir: Path) -> str:
    if _skipped(call, config):
        return ""
    with remembered(state_dir, call.session, call.subagent) as memory:
        if memory.helped:
            return ""
        text = (_retry_nudge if call.event == "Stop" else _failure_nudge)(call, config, memory)
    return text and f"{OWN_MARK} {text.replace('{playbook}', config.nudges.playbook)}"


def _skipped(call: HookCall, config: Config) -> bool:
    nudges = config.nudges
    playbook = os.path.join(call.project, os.path.expanduser(nudges.playbook))
    return (
        not nudges.enabled
        or call.interrupted
        or (call.after_block and nudges.retry.skip_while_blocked)
        or any(part in call.project for part in nudges.skip_projects)
        or (nudges.skip_without_playbook and not os.path.isfile(playbook))
    )


def _retry_nudge(call: HookCall, config: Config, memory: Memory) -> str:
    if memory.retry_nudges >= config.nudges.retry.limit:
        return ""
    window = [Said(0, text) for text in latest_turn(call).prose[-config.retry.window :]]
    for said in window:
        said.search(config.retry)
    score, _ = retry_score(window, config.retry)
    if score < config.retry.threshold or not _needs_help(call, config, memory):
        return ""
    memory.retry_nudges += 1
    return config.nudges.retry.text.replace("{count}", str(score))


def _failure_nudge(call: HookCall, config: Config, memory: Memory) -> str:
    if memory.failure_nudges >= config.nudges.failures.limit:
        return ""
    turn = latest_turn(call)
    failed = [each for each in call.calls if each in turn.failures]
    if not failed or len(turn.failures) < config.detect.failures:
        return ""
    # A failed call reaches this hook twice, alone and with its batch. One reply draws one nudge.
    reply = turn.replies.get(failed[0], failed[0])
    if reply == memory.nudged_reply or not _needs_help(call, config, memory):
        return ""
    memory.failure_nudges += 1
    memory.nudged_reply = reply
    return config.nudges.failures.text.replace("{count}", str(len(turn.failures)))


def _needs_help(call: HookCall, config: Config, memory: Memory) -> bool:
    return search(call.transcript, config.nudges, memory) and not memory.helped
