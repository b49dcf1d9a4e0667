"""The manual's tables say what the drivers offer."""

import os
import re
import time
from typing import get_args

import pytest

from gatewatch.agents.claude.relaunch.launches import Launch, write_launch
from gatewatch.agents.registry import AGENTS, drivers
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.model.gate import HookProcess
from gatewatch.model.offers import Action
from gatewatch.model.process import Process
from gatewatch.model.session import Question
from tests.support.scratch import REPOSITORY
from tests.support.wrap_bench import WrapBench

COLUMNS = {
    "Claude Code": ("claude-code", [{"headless": True}, {}]),
    "`codex exec`": ("codex", [{"headless": True}]),
    "Codex TUI": ("codex", [{"shared": True, "served": True}]),
    "Copilot CLI": ("copilot-cli", [{"headless": True}, {"typeable": False, "tmux": "%1"}]),
    "Gemini CLI": ("gemini-cli", [{"headless": True}, {"typeable": False, "tmux": "%1"}]),
}


def table(page, heading):
    """Cells by column and row."""
    text = (REPOSITORY / "docs" / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\|.*", text))
    return {name: {row[0].strip("`"): row[at] for row in rows} for at, name in enumerate(head) if at}


def ever_offered(bench, agent, kinds):
    """To a session in any state, which has whatever the action is about. `wake` is a resume that needs no terminal."""
    found = set()
    for kind, state in ((kind, state) for kind in kinds for state in ("working", "waiting", "idle", "ended")):
        process = None if state == "ended" else Process(os.getpid(), time.time(), **kind)
        bench.gate_fields = {"blocks": 3, "blocking": True, "tools": ["Bash"]}
        bench.session_fields = {"state": state, "process": process, "resume_command": ("resume",)}
        session = bench.session("one")
        driver = next(each for each in drivers(bench.paths, bench.config) if each.agent.name == agent)
        driver.add_offers(session)
        session.questions = [Question("1", "permission", "Bash", "Run it?")] * (state == "waiting")
        session.hook_processes = [HookProcess(1, "guard.sh", 0.0)]
        for offers in (session.offers, driver.offers(session), *(gate.offers for gate in session.gates)):
            found |= {action for action, why_not in offers.items() if not why_not}
        found |= {"wake"} if session.takes_words else set()
    return found


@pytest.mark.parametrize("column", COLUMNS)
def test_the_table_of_actions_is_what_the_drivers_offer(bench, column):
    (agent, kinds), hooks = COLUMNS[column], {"Stop": "./review.sh", "PreToolUse": "./guard.sh"}
    write_launch(bench.paths, "one", Launch(1, 0.0))
    if agent == "claude-code":
        bench.hooks(**{event: [command] for event, command in hooks.items()})
        bare = wrapped = ever_offered(bench, agent, kinds)
    else:
        bench = WrapBench(bench.paths, bench.db, bench.project / "shop", agent)
        bench.hooks(False, **hooks)
        bare = ever_offered(bench, agent, kinds)
        bench.hooks(True, **hooks)
        wrapped = ever_offered(bench, agent, kinds)
    true = {each: "yes" if each in bare else "wrapped" if each in wrapped else "no" for each in get_args(Action)}
    said = table("clients.md", "Acting")[column]
    assert {action: cell.partition(",")[0] for action, cell in said.items()} == true
    assert ("wakes it" in said["resume"]) == ("wake" in wrapped)


def test_each_agent_has_a_column():
    assert list(table("clients.md", "Acting")) == list(COLUMNS)
    assert {agent for agent, _ in COLUMNS.values()} == {agent.name for agent in AGENTS}


def test_the_table_of_wrapped_events_is_what_the_dialects_allow():
    rows = {
        "Bypass": "opens",
        "End the turn": "ends",
        "A note with a pass": "hears",
        "A note with a refusal": "explains",
    }
    true = {
        agent.title: {row: ", ".join(driver.dialect.events_that(ability)) for row, ability in rows.items()}
        for agent in AGENTS
        if issubclass(driver := agent.open(), WrappingDriver)
    }
    assert table("shim.md", "What each event can do") == true
