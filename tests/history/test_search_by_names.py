"""The history shows and searches the names of gates and sessions."""

import shutil

import pytest

from tests.support.history import ask, refusal, store
from tests.support.hook_files import install
from tests.support.repositories import git, repository, worktree
from tests.support.rig import hooks
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript

STOP = 'sh "${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh"'
GUARD = '"$CLAUDE_PROJECT_DIR"/guard.sh'


@pytest.fixture
def night(scratch, claude):
    """Its worktree and its transcripts are gone, and only the history is left."""
    install(claude, "tidy-rules", "1.0.0", hooks("Stop", STOP))
    shop = repository(scratch / "webshop")
    tree = worktree(shop, scratch / "elsewhere", "fix/dates")
    one = Transcript(claude, tree).prompt("Parse the zanzibar 日付 format").add("system", gitBranch="fix/dates")
    one.deny(GUARD, "first").say().feedback(STOP, "second").say()
    Transcript(claude, shop).prompt("Lower the prices").deny(GUARD, "third")
    Transcript(claude, scratch).prompt("Write docs").deny("npx -y lint-gate@2", "fourth")
    assert len(found()) == 4
    git(shop, "worktree", "remove", tree)
    shutil.rmtree(claude / "projects")
    (claude / "projects").mkdir()


def found(*options):
    return {row["message"] for row in ask("refusals", *options)["refusals"]}


@pytest.mark.slow
def test_each_name_finds_its_refusals(night, scratch):
    for options, messages in {
        ("--grep", "Tidy-Rules"): "second",
        ("--grep", "the zanzi"): "first second",
        ("--grep", "fix/dates"): "first second",
        ("--grep", "webshop"): "first second third",
        ("--grep", "lint-gate"): "fourth",
        ("--grep", "checkout"): "",
        ("--hook", "tidy"): "second",
        ("--project", "webshop"): "first second third",
        ("--project", str(scratch / "elsewhere")): "first second",
        ("--search", "zanzi tidy"): "second",
        ("--search", "anzibar"): "",
        ("--search", "webshop !fix/dates"): "third",
        ("--search", "日付 first"): "first",
    }.items():
        assert found(*options) == set(messages.split()), options


def test_worktrees_are_ranked_as_one_and_a_plugin_by_its_name(night):
    ranked = {row["label"]: row["sessions"] for row in ask("refusals", "--by", "gate")["gates"]}
    assert ranked == {"PreToolUse guard.sh": 2, "Stop tidy-rules": 1, "PreToolUse lint-gate": 1}


def test_a_row_whose_session_was_never_named_is_found_by_its_command(db):
    store(db, refusal("old", hook="uvx py-gate@1"), refusal("other", hook="a.sh"))
    assert found("--grep", "py-gate") == {"old"}


def test_each_refusal_of_a_rule_engine_has_its_own_rule(claude, chat):
    install(claude, "hookify", "1.0.0", hooks("Stop", STOP))
    chat.say().feedback(STOP, "**[tests]**\nRun them").say().feedback(STOP, "**[docs]**\nWrite them").say()
    listed = run_gatewatch("refusals").stdout
    assert "Stop hookify/tests" in listed
    assert "Stop hookify/docs" in listed


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("--grep zanzibar", "first second third fourth"),
        ("--search zanzibar", "first second third fourth"),
        ("--hook tidy", "first second third fourth"),
        ("--project webshop", "first second fourth"),
    ],
)
def test_a_purge_spares_what_only_a_name_matches_and_says_so(night, options, left):
    assert "--by-names also takes" in run_gatewatch("purge", *options.split(), "--yes").stdout
    assert found() == set(left.split())


def test_a_purge_takes_the_names_with_the_last_refusal_that_has_them(night, paths):
    def stored(text):
        return any(text in file.read_bytes() for file in paths.database.parent.glob(f"{paths.database.name}*"))

    assert stored(b"tidy-rules")
    assert run_gatewatch("purge", "--grep", "second", "--yes").returncode == 0
    assert (stored(b"tidy-rules"), stored(b"zanzibar"), found("--grep", "zanzibar")) == (False, True, {"first"})
    assert run_gatewatch("purge", "--grep", "zanzibar", "--by-names", "--yes").returncode == 0
    assert (stored(b"zanzibar"), stored(b"fix/dates"), found()) == (False, False, {"third", "fourth"})
