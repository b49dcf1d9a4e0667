"""The morning report."""

import json
import shutil
from contextlib import closing
from datetime import datetime

import pytest

from gatewatch.control.unchecked_stops import mark_unchecked_stops
from gatewatch.detect.status_word import status_word
from gatewatch.model.audit import CALL, CLOSE
from gatewatch.model.grants import Grant
from gatewatch.model.session import Unchecked
from gatewatch.report.build import build_report
from gatewatch.report.model import last_evening
from gatewatch.store import audit, database, outages
from tests.alerts.night import START, after, snapshot, storm
from tests.support.scratch import RECORDINGS, run_gatewatch
from tests.support.transcript import Transcript


def report(*arguments):
    done = run_gatewatch("report", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("now", "start"), [("25T08:00", "24T18:00"), ("25T01:00", "24T18:00"), ("25T20:00", "24T20:00")]
)
def test_last_evening(now, start):
    now, start = (datetime.fromisoformat(f"2026-12-{day}").timestamp() for day in (now, start))
    assert last_evening(now) == start


@pytest.mark.parametrize("version", ["2.1.238", "2.1.358"])
def test_a_recorded_night(paths, version):
    for name in ("healthy", "cap-hit", "lockout", "storm-recovered", "rate-limited"):
        shutil.copytree(RECORDINGS / "claude-code" / version / name, paths.claude_dirs[0], dirs_exist_ok=True)
    night = json.loads(report("--since", "2020-01-01", "--json"))
    outcomes = [session["outcome"] for session in night["sessions"]]
    assert outcomes == ["gave up", "unchecked", "attention", "finished", "finished"]
    assert [turn["cause"] for turn in night["unchecked"]] == ["cap"]
    assert sum(gate["tokens"] for gate in night["gates"]) == sum(each["tokens_lost"] for each in night["sessions"]) > 0
    timeline = night["sessions"][1]["timeline"]
    assert [entry["kind"] for entry in timeline] == ["prompt", "blocked", "blocked", "unchecked", "ended"]
    assert "9 times" in timeline[1]["text"]


def test_the_period_bounds_what_is_counted(paths):
    session = Transcript(paths.claude_dirs[0])
    session.now -= 7200
    session.prompt().blocked_stops(5, tool_between=True).now += 7200
    session.blocked_stops(2).say()
    assert [json.loads(report("--since", span, "--json"))["gates"][0]["refusals"] for span in ("1h", "3h")] == [2, 7]
    assert "No session was active" in report("--since", "10s")


def test_the_summary_is_a_table_in_text_and_in_markdown(paths):
    Transcript(paths.claude_dirs[0]).prompt().blocked_stops(9)
    Transcript(paths.claude_dirs[0], project="/home/dev/docs").prompt().say()
    rows = [["unchecked", "1", "16s", "800"], ["finished", "1", "-", "-"], ["all", "2", "16s", "800"]]
    header, *lines = report().partition("\nSummary\n")[2].partition("\n\n")[0].splitlines()
    assert " ".join(header.split()) == "OUTCOME SESSIONS TIME LOST TOKENS LOST"
    assert [line.split() for line in lines] == rows
    assert "\n".join(f"| {' | '.join(row)} |" for row in rows) in report("--markdown")


def test_hostile_text_stays_text(paths):
    reason = "a|b <img src=x> ![x](http://h/x) \x1b[2J sk-ant-api03-abcdefghijklmnopqrstuvwx"
    Transcript(paths.claude_dirs[0]).prompt().say().feedback(reason=reason).say()
    markdown = report("--markdown")
    assert r"a\|b \<img src=x\> !\[x\](http\://h/x)" in markdown
    for text in (markdown, report(), report("--json")):
        assert "img src" in text
        assert "\x1b" not in text
        assert "abcdefgh" not in text


def test_a_bypassed_stop_is_unchecked_and_interventions_and_outages_are_listed(paths):
    session = after(storm(state="ended", ending="done"), streak=0, last_bypass=START + 5)
    session.unchecked = [Unchecked(START + 5, "bypass")]
    with closing(database.connect(paths.database)) as db:
        for action in ("bypass", CALL, CALL, CLOSE):
            audit.record(db, action, result="applied", session="a", grant="g1", time=START + 4)
        outages.save_spell(db, "warden", outages.Spell("down", START, START, "refused"), START, START)
        night = build_report(snapshot(10, session), db, START - 60)
    assert (night.sessions[0].outcome, night.unchecked[0].cause) == ("unchecked", "bypass")
    assert [(each.action, each.calls) for each in night.interventions] == [("bypass", 2)]
    assert [(each.supervisor, each.until) for each in night.outages] == [("warden", None)]


@pytest.mark.parametrize(("name", "outcome"), [("a", "unchecked"), ("b", "unchecked"), ("c", "finished")])
def test_a_stop_hook_that_was_taken_out_leaves_each_session_that_it_reached_unchecked(paths, name, outcome):
    session = after(storm(name, since=START + 5, state="ended", ending="done"), streak=0)
    removal = Grant("g1", "removal", "a", "Stop review.sh", START, START + 600, others=("b",))
    with closing(database.connect(paths.database)) as db:
        mark_unchecked_stops(night := snapshot(10, session, grants=[removal]), db)
        assert build_report(night, db, START).sessions[0].outcome == outcome
    assert (status_word(night.sessions[0]) == "UNCHECKED") == (outcome == "unchecked")


def test_one_command_in_two_projects_is_two_gates(paths):
    for project in ("shop", "shop", "api"):
        Transcript(paths.claude_dirs[0], project=f"/home/dev/{project}").prompt().blocked_stops(2).say()
    gates = json.loads(report("--json"))["gates"]
    assert [(gate["projects"], gate["sessions"]) for gate in gates] == [(["/home/dev/shop"], 2), (["/home/dev/api"], 1)]
