"""Exact pictures of the screens. After a deliberate change, look at them and run pytest with --snapshot-update."""

import pytest

from gatewatch.config import Config
from gatewatch.config.ui import UiConfig
from gatewatch.control.plan import Plan
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.app import Dashboard
from tests.screen.harness import Driver, HandFeed
from tests.screen.night import NOW, night

SMALL, LARGE = (80, 24), (160, 48)


@pytest.fixture
def compare(paths, snap_compare):
    def compare(size, keys=(), theme="", snapshot=None, then=lambda app: None):
        app = Dashboard(paths, Config(ui=UiConfig(theme)), HandFeed(snapshot or night()))
        app.patience = 3600

        async def prepare(pilot):
            driver = Driver(app, pilot)
            await driver.settle()
            await driver.press(*keys)
            then(app)
            await driver.settle()

        return snap_compare(app, terminal_size=size, run_before=prepare)

    return compare


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])
@pytest.mark.parametrize("keys", [(), ("enter",), ("2",)], ids=["sessions", "session", "gates"])
def test_view(compare, size, keys):
    assert compare(size, keys)


@pytest.mark.parametrize("theme", ["light", "high-contrast", "colour-blind"])
def test_theme(compare, theme):
    assert compare(SMALL, theme=theme)


def test_empty(compare):
    assert compare(SMALL, snapshot=Snapshot(NOW, searched=["/home/dev/.claude", "/home/dev/.codex"]))


def test_confirm_dialog(compare):
    plan = Plan(
        "bypass", "Bypass review.sh", ["Skip Stop review.sh for 10m"], ["shop · checkout"], print, ["It is inferred"]
    )
    assert compare(SMALL, then=lambda app: app.main.view.act(lambda *_: plan, ("duration", "once", "reason")))
