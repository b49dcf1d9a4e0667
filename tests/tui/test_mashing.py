"""No run of keys, clicks, resizes and snapshots ends the dashboard or leaves it deaf."""

import os
from contextlib import closing

import pytest
from msgspec.structs import replace

from gatewatch.config.load import parse_config
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Guarded
from gatewatch.runtime import open_engine
from tests.support.transcript import Transcript
from tests.tui.harness import alert, dashboard, key, resize
from tests.tui.masher import Masher
from tests.tui.night import NOW, bypass, night

SEEDS = range(*map(int, os.environ.get("MASH_SEEDS", "0:4").split(":")))
"""Set MASH_SEEDS=100:300 for a longer hunt."""
CONFIG = parse_config('[[supervisor]]\nname = "warden"\nmatch = "supervisor.sh"\nprobe = "pidfile:/x"\nstart = "true"')


@pytest.fixture
def snapshots(paths):
    """Rows come, go and move between these. The recorded one also fills the history."""
    Transcript(paths.claude_dirs[0]).prompt().deny().deny().run().blocked_stops(40, tool_between=True)
    with closing(open_engine(paths, parse_config(""))) as engine:
        recorded = engine.refresh()
    full = night()
    held = [Guarded(each.id, each.title, "settings", "", "gave up") for each in full.sessions[1:3]]
    full.supervisors = [replace(full.supervisors[0], sessions=held, off=[bypass(supervisor="warden")])]
    return [full, full, replace(full, sessions=full.sessions[:1:-1], grants=[]), recorded, Snapshot(NOW)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
async def test_mashing(paths, snapshots, applied, monkeypatch, seed):
    monkeypatch.setattr("gatewatch.tui.refusals.view.copy_on_desktop", len)
    masher = Masher(seed, (80, 24))
    async with dashboard(paths, snapshots[0], CONFIG) as ui:
        ui.app.exit = lambda result=None: None  # The masher finds every way to quit.
        for _ in range(40):
            inputs = masher.burst()
            if masher.random.random() < 0.3:
                alerts = [alert("an alert")] * masher.random.randint(0, 1)
                ui.app.far_end.hand(masher.random.choice(snapshots), alerts)
            await ui.burst(*inputs)
            if masher.random.random() < 0.5:
                await ui.settle()
                ui.text()  # Paints all of it.
        await ui.burst(resize(80, 24))
        await ui.push(night())
        for _ in range(len(ui.app.screen_stack) + 2):
            await ui.press("escape")
        await ui.burst(key("2"), key("escape"), key("?"))
        await ui.sees("Bypass the gate, once or for a time")
