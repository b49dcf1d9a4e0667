import contextlib
import csv
import io
import json
import shutil
import sqlite3

import pytest

from gatewatch.model.stand_ins import SANDBOX_DENIED
from tests.support.history import ask, install, refusal, store
from tests.support.scratch import RECORDINGS, run_gatewatch

CLAUDE = RECORDINGS / "claude-code"


@pytest.mark.parametrize("version", ["2.1.238", "2.1.358"])
def test_the_recorded_episodes(paths, version):
    install(paths, f"{version}/ladder", f"{version}/explained-refusal")
    episodes = ask("refusals", "--by", "episode")["episodes"]
    assert sorted((one["attempts"], one["outcome"], one["target"]) for one in episodes) == [
        (1, "alternative", "/home/dev/shop/report.txt"),
        (6, "gave-up", "/home/dev/shop/report.txt"),
    ]
    messages = ask("lint")["messages"]
    assert (messages[0]["attempts"], messages[0]["episodes"], messages[0]["heuristic"]) == (6, 1, True)
    assert [flag["kind"] for flag in messages[0]["flags"]] == ["contradiction"] * (version == "2.1.238")
    assert [one["attempts"] for one in messages if one["score"] == 3] == [1]


def test_only_the_words_of_gates_are_ranked_and_graded(db):
    store(
        db,
        refusal("Use pnpm."),
        refusal("Not that one", kind="user"),
        refusal("2 errors", kind="git-hook", hook="pre-commit"),
    )

    def listed(key, *arguments):
        (rows,) = ask(*arguments).values()
        return sorted(row[key] for row in rows)

    assert listed("kind", "refusals") == ["git-hook", "hook", "user"]
    assert listed("hook", "refusals", "--kind", "git-hook") == ["pre-commit"]
    assert listed("label", "refusals", "--by", "gate") == ["git-hook pre-commit", "hook (unnamed)"]
    assert listed("example", "refusals", "--by", "message") == listed("example", "lint") == ["Use pnpm."]
    assert listed("example", "refusals", "--by", "message", "--kind", "user") == ["Not that one"]
    assert listed("example", "lint", "--kind", "user", "--kind", "git-hook") == []
    assert "Nothing to grade" in run_gatewatch("lint", "--kind", "user").stdout
    assert "Nothing to rank" in run_gatewatch("refusals", "--by", "gate", "--grep", "that one").stdout


def test_a_sandbox_denial_is_not_graded(db):
    store(db, refusal(f"{SANDBOX_DENIED}\ntouch: Operation not permitted", kind="rule"))
    assert ask("lint")["messages"] == []


def test_an_override_that_the_client_does_not_record(paths):
    install(paths, "2.1.238/cap-hit")
    assert [(one["attempts"], one["outcome"]) for one in ask("refusals", "--by", "episode")["episodes"]] == [
        (9, "overridden")
    ]


def test_history_outlives_its_transcripts_and_counts_a_fork_once(paths):
    install(paths, "2.1.358/forked")
    before = ask("refusals")["refusals"]
    assert [(row["kind"], row["event"], row["tool"], row["attempt"]) for row in before] == [
        ("hook", "PreToolUse", "Bash", 1)
    ] * 2
    assert before[0]["time"].endswith("Z") and before[0]["hook"].endswith("review.sh")
    shutil.rmtree(paths.claude_dirs[0])
    assert ask("refusals")["refusals"] == before


def test_filters_and_csv(paths):
    install(paths, "2.1.238/ladder", "2.1.358/lockout")
    counts = {
        "--kind rule --kind HOOK": 6,
        "--session 6057": 6,
        "--hook supervisor --tool read": 1,
        "--project shop --grep EPORT.tx": 6,
        "--project /home/dev/sho": 0,
        "--search tee --since 2026-12-01": 2,
        "--until 2026-12-01": 0,
    }
    assert {options: len(ask("refusals", *options.split())["refusals"]) for options in counts} == counts
    gates = csv.DictReader(io.StringIO(run_gatewatch("refusals", "--by", "gate", "--csv").stdout))
    assert {row["label"]: row["refusals"] for row in gates} == {
        "approval": "5",
        "PreToolUse supervisor.sh": "5",
        "rule": "1",
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["refusals"], "touch report.txt"),
        (["refusals", "--by", "episode"], "gave-up"),
        (["refusals", "--by", "message"], "Output redirection to 'PATH'"),
        (["refusals", "--by", "gate"], "approval"),
        (["refusals", "--grep", "zeppelin"], "No refusal matches"),
        (["lint"], "6.0 attempts on average over 1 episode"),
        (["lint", "Contains simple_expansion"], "bare rule name"),
        (["lint", ""], "empty reason"),
    ],
)
def test_text_output(paths, arguments, expected):
    install(paths, "2.1.238/ladder")
    assert expected in run_gatewatch(*arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["refusals", "--since", "last week"], "2026-12-25"),
        (["refusals", "--kind", "hooks"], "approval"),
        (["refusals", "--since", "1d", "--until", "7d"], "earlier"),
        (["purge", "--session", "", "--yes"], "is empty"),
        (["purge", "--yes"], "--all"),
        (["compare", "a=nowhere"], "nowhere: no such file"),
        (["compare", __file__], "no run found"),
        (["refusals", "--limit", "9" * 20], "not in the range"),
    ],
)
def test_wrong_usage(arguments, expected):
    done = run_gatewatch(*arguments)
    assert (done.returncode, expected in done.stderr) == (2, True), done.stderr


def test_damage_is_mended_from_the_file_and_the_transcripts(paths):
    install(paths, "2.1.238/ladder")
    ask("refusals")
    shutil.rmtree(paths.claude_dirs[0])
    install(paths, "2.1.358/lockout")
    before = ask("refusals")
    with paths.database.open("r+b") as file:
        file.write(b"junk" * 100)
    assert "set aside" in run_gatewatch("refusals").stderr
    assert ask("refusals") == before


def test_purge(paths):
    install(paths, "2.1.238/ladder", "2.1.358/lockout")
    assert run_gatewatch("purge", "--all").returncode != 0
    assert run_gatewatch("--read-only", "purge", "--all", "--yes").returncode == 1
    assert "6 refusals" in run_gatewatch("purge", "--session", "6057", "--yes").stdout
    assert [file.name for file in paths.state_dir.glob("*.db*") if b"report.txt" in file.read_bytes()] == []
    assert {row["kind"] for row in ask("refusals")["refusals"]} == {"hook"}


def test_compare(paths, scratch):
    ladders = f"{CLAUDE}/2.1.238/ladder,{CLAUDE}/2.1.358/ladder"
    groups = ask(
        "compare",
        f"bare={ladders}",
        f"explained={CLAUDE}/*/explained-refusal/projects",
        CLAUDE / "2.1.358/subagent-storm",
    )
    runs = [[(run["tool_calls"], run["refusals"]) for run in group["runs"]] for group in groups["groups"]]
    assert runs == [[(6, 6), (6, 6)], [(1, 1), (1, 1)], [(2, 4)]]
    assert "6, 6" in run_gatewatch("compare", ladders).stdout
    assert not paths.state_dir.exists()


def test_compare_finds_the_subagents_of_a_transcript():
    (transcript,) = CLAUDE.glob("2.1.358/subagent-storm/projects/*/*.jsonl")
    done = run_gatewatch("compare", transcript, "--json")
    (run,) = json.loads(done.stdout)["groups"][0]["runs"]
    assert (run["tool_calls"], run["refusals"], done.stderr) == (2, 4, "")


def test_tables_tell_like_sessions_and_gates_apart(db):
    ids = "01a2ac10-ca1c-71c1-b0a7-1920c1f47e98", "01a2ac10-ca48-7b31-a026-dec5df5feadf"
    about = {"event": "PreToolUse", "hook": "./g.sh", "tool": "Read", "input": "/etc/hosts"}
    store(db, refusal(session=ids[0], project="/srv/a", **about), refusal(session=ids[1], project="/srv/b", **about))
    listing, gates = run_gatewatch("refusals").stdout, run_gatewatch("refusals", "--by", "gate").stdout
    assert "01a2ac10-ca1c" in listing and "01a2ac10-ca48" in listing and "Read /etc/hosts" in listing
    assert "g.sh (a)" in gates and "g.sh (b)" in gates


def test_damage_met_in_the_middle_of_a_listing(paths):
    install(paths, "2.1.238/ladder")
    before = ask("refusals")
    with contextlib.closing(sqlite3.connect(paths.database)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'refusals'").fetchone()
    with paths.database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"junk" * 1024)
    done = run_gatewatch("refusals", "--json")
    assert (json.loads(done.stdout), "set aside" in done.stderr) == (before, True)
