"""A session's task, repository and branch."""

import json
import shutil

import pytest

from gatewatch.collectors.codex.header import read_thread
from gatewatch.control.lookup import find_session
from gatewatch.detect.task import Task
from gatewatch.errors import GatewatchError
from gatewatch.model.status_json import session_json
from tests.support.repositories import git, repository, worktree
from tests.support.transcript import Transcript

SECRET = "ghp_" + "a1B2c3D4e5" * 4


def command(name, arguments=""):
    return f"<command-message>x</command-message>\n<command-name>/{name}</command-name>\n" + (
        f"<command-args>{arguments}</command-args>" if arguments else ""
    )


@pytest.mark.parametrize(
    ("prompts", "task"),
    [
        (["Fix the\n  dates.", "Use the staging database instead"], "Fix the dates."),
        (["hi there!", "continue", "Fix the dates"], "Fix the dates"),
        (["hello"], "hello"),
        (["test the parser", "Something else"], "test the parser"),
        (["修复日期", "Something else"], "修复日期"),
        ([command("review"), "yes, go ahead"], "/review"),
        ([command("prime"), "Fix the dates"], "Fix the dates"),
        ([command("ralph-loop:ralph-loop", "Build the API"), "More"], "/ralph-loop Build the API"),
        ([command("model", "opus"), "/clear"], ""),
        (["/etc/hosts is wrong"], "/etc/hosts is wrong"),
        (["(gatewatch) Carry on with the work."], ""),
        (["<ide_selection>a = 1\n</ide_selection>\n[Image #1] Rename it"], "Rename it"),
        (["<system-reminder>x</system-reminder>", "Fix it<system-reminder>y</system-reminder>"], "Fix it"),
        (["# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nFix it"], "Fix it"),
        (["Implement the following plan:\n\n# Plan: Cache prices\n\nFirst"], "Cache prices First"),
        ([f"Log in with {SECRET}\x1b[2J"], "Log in with [masked]\ufffd[2J"),
    ],
)
def test_the_task_is_the_first_prompt_that_says_what_to_do(prompts, task):
    heard = Task()
    for prompt in prompts:
        heard.hear(prompt)
    assert heard.words == task


def test_what_the_client_or_a_hook_wrote_is_no_task(claude, look):
    chat = Transcript(claude).user("This session is being continued from a previous one.", isCompactSummary=True)
    chat.say().feedback().user("<task-notification>Wake up</task-notification>").say()
    Transcript(claude, parent=chat).prompt("Search the tests").run()
    assert session_json(look())["task"] is None
    chat.prompt("Fix the dates")
    assert look().task == "Fix the dates"


def test_a_first_prompt_that_is_written_late_is_the_task(claude, look):
    chat = Transcript(claude)
    prompt = chat.line("user", message={"content": "Fix the dates"}, promptSource="sdk")
    chat.run().raw(prompt)
    assert look().task == "Fix the dates"


def test_a_secret_in_the_task_is_stored_nowhere(claude, paths, look):
    Transcript(claude).prompt(f"{'word ' * 37}{SECRET}").deny()
    assert "[masked]" in look().task
    assert not [file for file in paths.database.parent.glob("*.*") if SECRET[:12].encode() in file.read_bytes()]


@pytest.mark.parametrize(
    ("registered", "title"),
    [
        ({"name": "shop-92"}, "shop · Finish the task"),
        ({"name": "tidy-dates", "nameSource": "auto"}, "shop · Finish the task"),
        ({"name": "night shift", "nameSource": "user"}, "shop · night shift"),
    ],
)
def test_only_a_name_that_a_person_chose_stands_for_the_task(chat, clients, engines, look, registered, title):
    client = clients()
    chat.add("ai-title", aiTitle="Finishing up").register(client.pid, **registered)
    assert (look().title, look().name) == (title, registered["name"])
    client.kill()
    client.wait()
    shutil.rmtree(chat.config_dir / "sessions")
    assert (look().alive, look().title) == (False, title)
    assert find_session(engines().refresh(), f"shop · {registered['name']}").id == chat.id


def test_a_recorded_title_counts_only_if_a_person_gave_it(chat, look):
    chat.add("ai-title", aiTitle="Finishing up")
    assert look().title == "shop · Finish the task"
    chat.add("custom-title", customTitle="night shift")
    assert look().title == "shop · night shift"


def test_a_live_session_shows_what_is_checked_out_now(scratch, claude, clients, look):
    shop = repository(scratch / "shop")
    (shop / "docs").mkdir()
    chat = Transcript(claude, shop / "docs").prompt().add("system", gitBranch="main").register(clients().pid)
    git(shop, "switch", "-c", "fix/dates")
    assert (look().place, look().repository, look().branch) == ("shop/docs", str(shop), "fix/dates")
    git(shop, "switch", "--detach")
    chat.run()
    assert session_json(look())["branch"] is None


def test_an_ended_session_keeps_the_branch_that_it_worked_on(scratch, claude, look):
    chat = Transcript(claude, repository(scratch / "shop")).prompt().add("system", gitBranch="old")
    assert look().branch == "old"
    chat.add("system", gitBranch="HEAD")
    assert look().branch == ""


def test_a_removed_worktree_keeps_its_repository_and_branch(scratch, claude, clients, look):
    shop = repository(scratch / "shop")
    tree, client = worktree(shop, scratch / "elsewhere", "fix-dates"), clients()
    chat = Transcript(claude, tree).prompt().register(client.pid)
    assert (look().place, look().branch) == ("shop", "fix-dates")
    client.kill()
    client.wait()
    git(shop, "worktree", "remove", tree)
    chat.say()
    assert (look().alive, look().repository, look().branch) == (False, str(shop), "fix-dates")


@pytest.mark.parametrize(("gone", "known"), [("shop/.claude/worktrees/a/docs", True), ("shop/vendor/other", False)])
def test_a_folder_that_was_never_seen_is_placed_only_by_a_worktrees_path(scratch, claude, look, gone, known):
    shop = repository(scratch / "shop")
    Transcript(claude, scratch / gone).prompt()
    assert look().repository == (str(shop) if known else "")


def test_worktrees_of_a_bare_repository_share_it(scratch, claude, look):
    git(scratch, "clone", "--bare", repository(scratch / "origin"), "shop.git")
    Transcript(claude, worktree(scratch / "shop.git", scratch / "a", "a")).prompt()
    assert (look().repository, look().place) == (str(scratch / "shop.git"), "shop")


@pytest.mark.parametrize(
    ("recorded", "branch"), [('{"branch": "a"}', "a"), ('{"commit_hash": "1"}', "HEAD"), ("3", "")]
)
def test_codex_records_the_branch_once(recorded, branch):
    assert read_thread({"git": json.loads(recorded)}, "id").branch == branch


def test_a_session_is_found_by_its_branch_or_words_of_its_task(claude, engines):
    dates = Transcript(claude).prompt("Fix the dates, as in 3f2a9c1b").add("system", gitBranch="prices")
    prices = Transcript(claude).prompt("Fix the prices").add("system", gitBranch="main")
    snapshot = engines().refresh()
    assert [find_session(snapshot, text).id for text in ("DATES", "prices", "the prices")] == [
        *(dates.id, dates.id, prices.id)
    ]
    for text, problem in (("fix the", "fits 2"), ("ate", "no session"), ("3f2a9c1b", "no session"), (",", "no sess")):
        with pytest.raises(GatewatchError, match=problem):
            find_session(snapshot, text)
