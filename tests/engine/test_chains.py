"""Clients that hooks start. Chains of real clients are in tests/client/test_machine.py."""

import os
import time

import pytest

from tests.support.hook_files import write
from tests.support.rig import hooks
from tests.support.transcript import Transcript

PROMPT = "Sum up the session."
SCRIPT = f'nohup claude -p "{PROMPT}" &'


@pytest.fixture
def run(claude, scratch):
    """Writes the next finished session of a project whose Stop hook is `SCRIPT`."""
    write(claude / "settings.json", {"hooks": hooks("Stop", f"sh {write(scratch / 'digest.sh', SCRIPT)}")})
    clock = [time.time() - 25]

    def next_session(prompt=PROMPT):
        chat = Transcript(claude, start=clock[0]).prompt(prompt).say()
        clock[0] = chat.now
        return chat

    return next_session


def recursions(engine):
    sessions = engine.refresh().sessions
    return [(each.id, found) for each in sessions for found in each.findings if found.kind == "hook-recursion"]


def started_by(parent):
    return os.environ | {"CLAUDE_PROJECT_DIR": parent.project, "CLAUDE_CODE_SESSION_ID": parent.id}


def test_a_detached_client_whose_parent_a_hook_started_too(run, clients, engines, claude):
    run("Finish the task.")
    helper = run()
    newest = run().register(clients(env=started_by(helper)).pid)
    ((holder, finding),) = recursions(engines())
    assert (holder, finding.subject, finding.count) == (newest.id, "digest.sh", 2)
    assert f"Take the hook out of {claude}/settings.json" in finding.action


def test_the_finding_stays_with_one_session_while_the_chain_goes_on(run, clients, engines):
    engine, helper = engines(), run()
    second = run().register(clients(env=started_by(helper)).pid)
    ((_, first_seen),) = recursions(engine)
    run().register(clients(env=started_by(second)).pid)
    ((holder, finding),) = recursions(engine)
    assert (holder, finding.since, finding.count) == (second.id, first_seen.since, 3)


def test_helpers_of_one_session_are_no_recursion(run, clients, engines):
    main = run("Finish the task.")
    for _ in range(5):
        run().register(clients(env=started_by(main)).pid)
    assert recursions(engines()) == []


def test_a_client_that_an_agents_own_command_started_is_no_link(run, clients, engines):
    helper = run()
    run("Review this.").register(clients(env=started_by(helper) | {"AI_AGENT": "claude-code_2-1-358_agent"}).pid)
    assert recursions(engines()) == []


def test_between_two_clients_the_transcripts_show_it_until_it_has_stopped(run, engines):
    for prompt in ("Finish the task.", *[PROMPT] * 4):
        run(prompt)
    assert [finding.count for _, finding in recursions(engines())] == [4]
    assert recursions(engines(clock=lambda: time.time() + 60)) == []


def test_one_helper_after_each_run_is_no_recursion(run, engines):
    for prompt in ("Finish the task.", PROMPT) * 4:
        run(prompt)
    assert recursions(engines()) == []


def test_nor_is_a_hook_that_runs_helpers_in_a_loop(run, engines, scratch):
    write(scratch / "digest.sh", f'for file in *; do claude -p "{PROMPT}"; done')
    for prompt in ("Finish the task.", *[PROMPT] * 5):
        run(prompt)
    assert recursions(engines()) == []
