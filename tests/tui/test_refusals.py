from contextlib import closing

import pytest

from gatewatch.config import Config
from gatewatch.model.snapshot import Snapshot
from gatewatch.runtime import open_engine
from gatewatch.tui.refusals.loading import PAGE
from tests.support.history import START, Thread, install, refusal, store
from tests.tui.harness import dashboard

NOW = Snapshot(START + 100)


def fill(db):
    leaky = Thread(db, "leaky").refuse(
        "echo x > r.txt", "echo x | tee r.txt", message="Contains simple_expansion", hook="g.sh"
    )
    leaky.run("cp a r.txt").say("All done").save()
    store(db, refusal("[/] hostile \x1b]0;x\x07 text", kind="rule", tool="Read", project="/srv/api", time=START - 7200))


async def test_details_search_and_copy(db, paths):
    fill(db)
    async with dashboard(paths, NOW, size=(160, 48)) as ui:
        await ui.press("3")
        for text in ("3 refusals", "got through by another spelling", "said: All done", "bare rule name"):
            await ui.sees(text)
        await ui.press("y")
        assert "echo x | tee r.txt" in ui.app.clipboard and "then ran cp a r.txt" in ui.app.clipboard
        await ui.press("/", *"hosti", "enter")
        await ui.sees("1 refusal")
        await ui.sees("Message   [/] hostile")
        assert "simple_expansion" not in ui.text() and "\x1b" not in ui.text()
        await ui.press("/", *'" OR', "enter")
        await ui.sees("Nothing matches")


async def test_narrowing_and_period(db, paths):
    fill(db)
    async with dashboard(paths, NOW) as ui:
        await ui.press("3")
        await ui.sees("3 refusals")
        await ui.press("f", "enter")
        await ui.sees("any project")
        await ui.press("j", "enter")
        await ui.sees("project api")
        await ui.sees("1 refusal")
        await ui.press("p", "j", "enter")
        await ui.sees("No refusal matches these filters")
        await ui.press("escape")
        await ui.sees("3 refusals")


async def test_groupings_and_drilling_down(db, paths):
    fill(db)
    async with dashboard(paths, NOW) as ui:
        await ui.press("3", "v")
        await ui.sees("! got-through")
        await ui.press("v")
        await ui.sees("2.0 attempts on average over 1 episode")
        await ui.press("v")
        await ui.sees("Gates · 2")
        await ui.press("enter")
        await ui.sees("gate g.sh")
        await ui.sees("Refusals · 2")
        await ui.press("escape")
        await ui.sees("Gates · 2")


async def test_a_persons_rejection_is_listed_but_neither_graded_nor_ranked(db, paths):
    store(db, refusal("Not that one", kind="user"))
    async with dashboard(paths, NOW, size=(160, 48)) as ui:
        await ui.press("3")
        await ui.sees("Message   Not that one")
        assert "Grade" not in ui.text()
        await ui.press("v", "v")
        await ui.sees("No refusal here is ranked")


async def test_a_git_hook_is_a_gate_of_its_project(db, paths):
    places = [("pre-commit", "/srv/a"), ("pre-commit", "/srv/a"), ("pre-push", "/srv/a"), ("pre-commit", "/srv/b")]
    store(db, *(refusal("2 errors", kind="git-hook", hook=hook, project=project) for hook, project in places))
    async with dashboard(paths, NOW) as ui:
        await ui.press("3", "v", "v", "v")
        await ui.sees("Gates · 3")
        await ui.sees("git-hook pre-push")
        await ui.press("enter")
        await ui.sees("Refusals · 2")


async def test_rows_load_as_the_cursor_nears_the_end(db, paths):
    store(db, *(refusal(f"row {number}.") for number in range(PAGE + 30)))
    async with dashboard(paths, NOW) as ui:
        await ui.press("3")
        await ui.sees("more below")
        await ui.press("G")
        await ui.sees(f"Refusals · {PAGE + 30}")
        await ui.press("G")
        await ui.sees("Message   row 0.")


async def test_an_empty_history_says_what_was_searched(paths):
    async with dashboard(paths, Snapshot(START, searched=["/srv/agents"])) as ui:
        await ui.press("3")
        await ui.sees("Searched: /srv/agents")


@pytest.mark.slow
async def test_enter_opens_the_refusals_own_session(paths):
    install(paths, "2.1.358/ladder", "2.1.358/uncapped-storm")
    with closing(open_engine(paths, Config())) as engine:
        snapshot = engine.refresh(everything=True)
    async with dashboard(paths, snapshot, size=(100, 30)) as ui:
        for words, other in (("report.txt", "review"), ("review", "report.txt")):
            await ui.sees("Timeline")
            await ui.press("3", "escape", "/", *words, "enter")
            await ui.sees("6 refusals" if words == "report.txt" else "12 refusals")
            await ui.press("enter")
            await ui.sees("Timeline")
            await ui.sees(words)
            assert other not in ui.text().partition("Timeline")[2]
