import threading
import time

import psutil
import pytest

from gatewatch.model.status_json import session_json
from tests.support.rig import wait_for
from tests.support.transcript import Transcript
from tests.support.views import kinds


def narrate(chat, *texts):
    for text in texts:
        chat.reply({"type": "text", "text": text}, chat.tool_use()).result()


def test_each_phrase_scores_once_within_the_window(chat, look):
    narrate(chat, "Same error.", "SAME ISSUE, retrying", "Let me try again")
    assert (look().turn.retry_score, kinds(look())) == (5, ["retry-narration"])
    narrate(chat, *["Fine."] * 9)
    assert look().turn.retry_phrases == ["Let me try again"]


def test_patterns_window_and_scope_are_settings(chat, look):
    narrate(chat, "Same error.", "Let me try again", "Hmm.")
    assert look().turn.retry_score == 4
    assert look('[retry]\nscope = "text"').turn.retry_score == 2
    assert look("[retry]\nwindow = 1").turn.retry_score == 0
    assert look("[retry.patterns]\nhmm = 7").turn.retry_score == 7


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("<task-notification>\n<task-id>a</task-id>", {}),
        ("<local-command-stdout>ok</local-command-stdout>", {}),
        ("<command-name>/compact</command-name>", {}),
        ("A summary", {"isCompactSummary": True}),
        ("A skill's text", {"isMeta": True}),
    ],
)
def test_injected_text_starts_no_turn(chat, look, text, fields):
    chat.call().result("Exit code 1", error=True).user(text, **fields)
    assert look().turn.failures == 1


def test_a_reply_in_several_records_is_paid_for_once(chat, look):
    narrate(chat, "One reply, two records")
    assert look().tokens == 100


@pytest.mark.parametrize(("waited", "found"), [(30, []), (90, ["waiting"])])
def test_waiting_at_a_prompt(chat, look, clients, waited, found):
    chat.call(command="npm test").register(
        clients().pid, "waiting", time.time() - waited, waitingFor="permission prompt"
    )
    session = look()
    assert (session.state, kinds(session)) == ("waiting", found)
    assert [finding.subject for finding in session.findings] == ["approve: npm test"] * len(found)


def test_the_clock_alone_raises_a_finding(chat, engines, clients):
    now = [time.time()]
    chat.call().register(clients().pid, "waiting", now[0])
    engine = engines(clock=lambda: now[0])
    assert kinds(engine.refresh().sessions[0]) == []
    now[0] += 61
    assert kinds(engine.refresh().sessions[0]) == ["waiting"]


def test_a_stalled_session_names_the_child_that_it_waits_for(claude, look, clients):
    Transcript(claude, start=time.time() - 900).prompt().call().register(clients().pid)
    assert wait_for(lambda: look().process.children)
    assert [(finding.kind, finding.subject) for finding in look().findings] == [("stalled", "sleep 600")]


def test_status_json_lists_what_a_client_is_running(chat, look, clients):
    client = clients()
    chat.call().register(client.pid)
    assert wait_for(lambda: [child.command for child in look().process.children] == ["sleep 600"])
    (sleeper,) = psutil.Process(client.pid).children()
    (listed,) = session_json(look())["process"]["children"]
    assert listed.keys() == {"pid", "command", "cpu_percent"}
    assert (listed["pid"], listed["command"]) == (sleeper.pid, "sleep 600")


def test_a_child_that_uses_the_cpu_is_no_stall(claude, look, clients):
    client = clients(script="(while :; do :; done); :")
    Transcript(claude, start=time.time() - 900).prompt().call().register(client.pid)
    assert wait_for(lambda: (session := look()).process.children and kinds(session) == [])


def test_a_reused_pid_is_not_the_agent(chat, look, clients):
    chat.call().register(clients().pid, procStart="1", startedAt=1_000_000_000_000)
    session = look()
    assert (session.state, session.process) == ("died", None)


def test_a_killed_client_that_nobody_has_reaped_is_dead(chat, look, clients):
    client = clients(script="exec sleep 600")
    chat.call().register(client.pid)
    client.kill()
    assert wait_for(lambda: look().state == "died")


def test_a_client_killed_while_idle_has_only_ended(chat, look, clients):
    chat.say().register(clients().pid, "idle", procStart="1", startedAt=1_000_000_000_000)
    assert look().state == "ended"


def test_a_live_session_needs_no_transcript(claude, look, clients):
    Transcript(claude).register(clients().pid, "idle", name="fresh", tmux="0:@1.%2")
    session = look()
    assert (session.state, session.title, session.process.tmux) == ("idle", "shop · fresh", "0:@1.%2")


def test_old_sessions_are_left_out_unless_asked_for(claude, chat, engines):
    Transcript(claude, start=time.time() - 2 * 86400).prompt().say()
    engine = engines()
    snapshot = engine.refresh()
    assert ([session.id for session in snapshot.sessions], snapshot.older) == ([chat.id], 1)
    assert len(engine.refresh(everything=True).sessions) == 2


def test_one_gate_that_holds_several_sessions_is_one_incident_and_comes_first(claude, engines, clients):
    Transcript(claude).prompt().run().register(clients().pid)
    held = [Transcript(claude).prompt().deny().deny().deny().register(clients().pid).id for _ in range(2)]
    snapshot = engines().refresh()
    assert [session.stuck for session in snapshot.sessions] == [True, True, False]
    assert [sorted(incident.sessions) for incident in snapshot.incidents] == [sorted(held)]
    assert [(gate.label, gate.blocks, gate.holding) for gate in snapshot.gates] == [("guard.sh", 6, 2)]


def test_a_first_prompt_that_is_written_after_its_first_reply_splits_no_turn(claude, look):
    chat = Transcript(claude)
    prompt = chat.line("user", message={"content": "Go"}, promptSource="typed")
    chat.deny().raw(prompt).deny().deny()
    session = look()
    assert session.turn.failures == 3 and session.turn.started


def test_compacting_is_no_new_turn(chat, look):
    chat.deny().deny().deny().say().user("/compact")
    assert look().gave_up


def test_no_stall_is_shown_before_the_childs_cpu_use_is_known(claude, engines, clients, look):
    Transcript(claude, start=time.time() - 900).prompt().call().register(clients().pid)
    assert wait_for(lambda: look().process.children)
    snapshots = engines().follow(threading.Event())
    assert kinds(next(snapshots).sessions[0]) == []
    assert wait_for(lambda: kinds(next(snapshots).sessions[0]) == ["stalled"])
    snapshots.close()
