import pytest

from gatewatch.config import Config
from gatewatch.config.load import load_config
from gatewatch.control.plan import Outcome, Plan
from gatewatch.control.requests import Resume
from gatewatch.model.process import Process
from gatewatch.runtime import open_engine
from gatewatch.store.database import connect
from gatewatch.supervisors.monitor import Monitor
from tests.supervisors.test_monitor import locked_out, snapshot_of
from tests.tui.harness import dashboard


@pytest.fixture
def outage(paths, daemons):
    def outage(**changes):
        daemons.configure(**changes)
        config, snapshot = (
            load_config(paths.config_file),
            snapshot_of(locked_out("[/]a"), locked_out("b", ending="done")),
        )
        Monitor(paths, config, connect(paths.database), False).enrich(snapshot, once=True)
        return snapshot, config

    return outage


async def test_restart_asks_first_and_then_offers_to_resume(paths, daemons, outage):
    async with dashboard(paths, *outage()) as ui:
        await ui.press("4")
        await ui.sees("BLOCKED")
        assert ("[/]a" in ui.line("BLOCKED"), "p · b" in ui.line("GAVE UP")) == (True, True)
        await ui.press("R")
        await ui.sees("Restart guard")
        assert daemons.started() == []
        await ui.press("right", "enter")
        await ui.sees("Resume p · b")
        assert len(daemons.started()) == 1


async def test_a_failed_start_shows_its_output_and_the_log_keeps_it(paths, outage):
    async with dashboard(paths, *outage(start="echo '[/]no' licence; exit 3")) as ui:
        await ui.press("4")
        await ui.press("R")
        await ui.press("right", "enter")
        await ui.sees("[/]no licence")
        await ui.press("escape")
        await ui.press("l")
        await ui.sees("failed: its `start` command exited 3")


async def test_read_only_offers_no_action(paths, outage):
    async with dashboard(paths, *outage(), read_only=True) as ui:
        await ui.press("4")
        await ui.sees("l log")
        assert "R restart" not in ui.text() and "d disable" not in ui.text()


async def test_without_a_config_it_shows_an_example_or_a_draft(paths):
    engine = open_engine(paths, load_config(paths.config_file))
    async with dashboard(paths, engine.refresh()) as ui:
        await ui.press("4")
        await ui.sees("No supervisor is configured")
        locked = snapshot_of(locked_out("a", "guardd is unreachable at /run/guard.sock"))
        Monitor(paths, Config(), engine.db, False).enrich(locked, once=True)
        await ui.push(locked)
        await ui.sees('probe = "unix:/run/guard.sock"')
    engine.close()


async def test_all_that_gave_up_and_are_at_rest_are_woken_by_one_choice(paths, daemons, plan_as):
    asked = []

    def planner(context, request):
        return Plan("any", "A plan", ["a change"], [], lambda _: asked.append(request) or Outcome("Done"))

    plan_as(planner)
    daemons.configure()
    config, snapshot = load_config(paths.config_file), snapshot_of(*(locked_out(n, ending="done") for n in "abc"))
    for session in snapshot.sessions[:2]:
        session.process = Process(4121, 1.0, tmux="0:2.1")
    Monitor(paths, config, connect(paths.database), False).enrich(snapshot, once=True)
    async with dashboard(paths, snapshot, config) as ui:
        await ui.press("R")
        await ui.press("right", "enter")
        await ui.sees("Wake all 2")
        await ui.press("G", "k", "enter")
        await ui.until(lambda: len(asked) == 3 and "Not now" in ui.text())
        assert asked[1:] == [Resume("a"), Resume("b")]
        assert "Resume p · c" in ui.text() and "Resume p · a" not in ui.text()
