"""`refusals`, `lint`, `audit`, `report` and `purge` with other hosts."""

import csv
import json

import pytest

from tests.support.histories import refused, through
from tests.support.machines import add_to_config, host_block
from tests.support.scratch import run_gatewatch


def ask(*arguments):
    done = run_gatewatch(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def chats(paths, machines):
    return refused(paths, (20, "touch a", "No")), refused(machines().paths, (10, "touch b", "No"))


def test_with_no_host_json_has_null_and_no_table_has_the_column(paths):
    refused(paths, (20, "touch a", "No"))
    assert [row["host"] for row in ask("refusals", "--by", "episode")["episodes"]] == [None]
    night = ask("report", "--since", "1h")
    assert [row["host"] for row in (*night["sessions"], *night["gates"])] == [None, None]
    assert night["missing_hosts"] == []
    assert "HOST" not in run_gatewatch("refusals").stdout + run_gatewatch("report", "--since", "1h").stdout


@pytest.mark.slow
def test_each_listing_names_the_host(chats):
    assert [row["host"] for row in ask("refusals")["refusals"]] == [None, "build"]
    assert [row["host"] for row in ask("refusals", "--by", "episode")["episodes"]] == [None, "build"]
    assert [row["host"] for row in ask("refusals", "--session", chats[1].id[:8])["refusals"]] == ["build"]
    (gate,) = csv.DictReader(run_gatewatch("refusals", "--by", "gate", "--csv").stdout.splitlines())
    assert (gate["refusals"], list(gate.items())[-2][0], gate["hosts"]) == ("2", "last", "local build")
    assert "local, build" in run_gatewatch("refusals", "--by", "message").stdout
    assert "hosts      local, build" in run_gatewatch("lint").stdout
    assert "HOST" in run_gatewatch("refusals").stdout
    assert "HOST" not in run_gatewatch("refusals", "--host", "build").stdout
    night = ask("report", "--since", "1h")
    assert {row["id"]: row["host"] for row in night["sessions"]} == {chats[0].id: None, chats[1].id: "build"}
    assert all(row["timeline"] for row in night["sessions"])
    assert "| Host | Gate |" in run_gatewatch("report", "--since", "1h", "--markdown").stdout


@pytest.mark.slow
def test_purge_deletes_on_one_host_and_says_so(chats):
    missed = run_gatewatch("purge", "--session", chats[1].id, "--yes")
    assert "nothing was purged" in missed.stdout and "--host build" in missed.stderr
    done = run_gatewatch("purge", "--all", "--host", "build", "--yes")
    assert "Purged 1 refusal" in done.stdout and "--host local" in done.stderr
    assert [row["host"] for row in ask("refusals")["refusals"]] == [None]
    (row,) = ask("audit")["audit"]
    assert (row["action"], row["host"]) == ("purge", "build") and "mark" not in row
    assert "HOST" in run_gatewatch("audit").stdout


@pytest.mark.slow
def test_a_host_that_is_down_or_fails_at_the_query_is_named_once(paths, machines):
    refused(paths, (20, "touch a", "No"))
    far = machines(listed=False)
    add_to_config(paths, through(far, "sed -u -E", "s/TimedPlaces|NightReport|AuditTrail/Unknown/"))
    add_to_config(paths, host_block("gone", ["false"]))
    for command in (["refusals"], ["audit"], ["report"], ["report", "--markdown"]):
        done = run_gatewatch(*command, "--since", "1h")
        assert done.returncode == 0 and len(done.stderr.splitlines()) == 2, done.stderr
        assert "host gone is left out" in done.stderr and "host build is left out" in done.stderr
        assert ("Incomplete for build, gone." in done.stdout) == (command[0] == "report")
    assert [gap["host"] for gap in ask("report")["missing_hosts"]] == ["build", "gone"]
    alone = run_gatewatch("refusals", "--host", "build")
    assert (alone.returncode, alone.stdout) == (1, "") and "does not know this call" in alone.stderr
