"""Setting up from the dashboard, on a real engine that follows the real file."""

import json
import time
from contextlib import asynccontextmanager

import pytest

from gatewatch.config.live import LiveConfig
from gatewatch.config.load import load_config
from gatewatch.hosts.fleet.fleet import Fleet
from gatewatch.hosts.local import open_host
from tests.support.overnight import configure
from tests.support.rig import hooks
from tests.support.transcript import Transcript
from tests.tui.harness import dashboard


@asynccontextmanager
async def following(paths):
    config = load_config(paths.config_file)
    live = LiveConfig(paths, config, lambda: (paths, load_config(paths.config_file)))
    async with dashboard(paths, None, config, host=Fleet(open_host(paths, config, live=live)), live=live) as ui:
        await ui.until(lambda: ui.app.snapshot.time and not ui.app.snapshot.progress)
        await ui.settle()
        yield ui


def findings(ui):
    return [finding.kind for session in ui.app.snapshot.sessions for finding in session.findings]


@pytest.fixture
def storm(claude, chat, clients):
    table = hooks("Stop", "~/review.sh") | hooks("PreToolUse", "~/supervisor.sh")
    (claude / "settings.json").write_text(json.dumps({"hooks": table}))
    return chat.blocked_stops(4, "~/review.sh", True).register(clients().pid)


@pytest.mark.slow
async def test_expect_and_back_then_rename_from_the_gates(paths, storm):
    async with following(paths) as ui:
        for toml, found in (("expected = true", []), ("expected = false", ["stop-storm"])):
            await ui.press("L")
            await ui.sees(toml)
            await ui.press("right", "enter")
            await ui.until(lambda found=found: findings(ui) == found)
        await ui.press("2", "m", *"Judge", "enter")
        await ui.sees('label = "Judge"')
        await ui.press("right", "enter")
        await ui.until(lambda: ui.app.snapshot.gates[0].label == "Judge")
    assert paths.config_file.read_text() == '[[gate]]\nmatch = "~/review.sh"\nexpected = false\nlabel = "Judge"\n'


@pytest.mark.slow
async def test_snooze_and_dismiss(paths, claude, storm):
    over = Transcript(claude, "/home/dev/blog", start=time.time() - 300).prompt().say()
    async with following(paths) as ui:
        await ui.press("x")
        await ui.sees("still running")
        await ui.press("z", *"soon", "enter")
        assert len(ui.app.screen_stack) == 2 and not ui.app.snapshot.snoozed
        await ui.press("ctrl+u", *"2h", "enter")
        await ui.sees("No alerts until")
        await ui.press("z")
        await ui.until(lambda: "No alerts until" not in ui.text())
        await ui.press("j", "x")
        await ui.until(lambda: not ui.app.snapshot.session(over.id))
    async with following(paths) as ui:
        assert "blog" not in ui.text()
        await ui.press("5")
        await ui.until(lambda: "dismiss" in ui.text() and "blog" in ui.line("dismiss"))
        await ui.press("6", "/", *"blog", "enter")
        await ui.sees("last words")
        await ui.press("1", "o")
        await ui.sees("blog")
        await ui.press("j", "x")
        await ui.until(lambda: not ui.app.snapshot.dismissed)


@pytest.mark.slow
async def test_a_draft_is_written_and_its_daemon_started(paths, storm, daemons):
    storm.prompt()
    for tool in ("Bash", "Read", "Edit", "Bash"):
        storm.deny("~/supervisor.sh", f"warden is unreachable at {daemons.socket}", tool)
    async with following(paths) as ui:
        await ui.press("c")
        ui.app.screen.query_one("#start").value = daemons.command()
        await ui.press("up", "up", *"nonsense", "enter", "enter", "enter")
        await ui.sees("`probe` is not understood")
        ui.app.screen.query_one("#probe").value = f"unix:{daemons.socket}"
        await ui.press("enter")
        await ui.sees("a restart runs")
        assert not paths.config_file.exists()
        await ui.press("right", "enter")
        await ui.until(lambda: [each.health for each in ui.app.snapshot.supervisors] == ["down"])
        await ui.press("R")
        await ui.press("right", "enter")
        await ui.until(lambda: ui.app.snapshot.supervisors[0].health == "up")


@pytest.mark.slow
async def test_keys_and_theme_follow_and_a_bad_edit_shows_until_it_is_mended(paths, storm):
    async with following(paths) as ui:
        await ui.press("L")
        dialog = ui.app.screen
        configure(paths, good := '[ui]\ntheme = "light"\n[keys]\nhelp = "h"\n')
        await ui.until(lambda: ui.app.chosen_theme.name == "light")
        assert ui.app.screen is dialog
        await ui.press("escape")
        for text, cause in (("[detect]\ncrashes = 0", "detect.crashes"), ('[ui]\ntheme = "no"', "there is no theme")):
            configure(paths, text)
            await ui.sees(cause)
            assert "Config not reloaded" in ui.text() and ui.app.keymap.shown("help") == ["h"]
        configure(paths, good)
        await ui.until(lambda: "Config not reloaded" not in ui.text())


async def test_gates_with_no_definition_are_told_apart_by_project(paths, claude):
    for name in ("shop", "blog"):
        Transcript(claude, f"/home/dev/a/path/that/is/too/long/for/the/column/{name}").prompt().deny("gone.sh")
    async with following(paths) as ui:
        await ui.press("2")
        await ui.sees("met in shop")
        await ui.sees("met in blog")
