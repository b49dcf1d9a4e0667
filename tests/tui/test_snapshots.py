"""Exact pictures of the screens. After a deliberate change, look at them and run pytest with --snapshot-update."""

import pytest

from gatewatch.config import Config
from gatewatch.config.ui import UiConfig
from gatewatch.control.plan import Plan
from gatewatch.model.snapshot import Snapshot
from tests.tui.fleet import down, fleet, up
from tests.tui.harness import Driver, wired_app
from tests.tui.night import NOW, night
from tests.tui.test_reading import CHECKLIST, crowded, storm

SMALL, LARGE = (80, 24), (160, 48)


@pytest.fixture
def compare(paths, snap_compare):
    def compare(size, keys=(), theme="", snapshot=None):
        async def prepare(pilot):
            driver = Driver(app, pilot)
            await driver.caught_up()
            await driver.press(*keys)

        with wired_app(paths, snapshot or night(), Config(ui=UiConfig(theme))) as app:
            return snap_compare(app, terminal_size=size, run_before=prepare)

    return compare


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])
@pytest.mark.parametrize("keys", [(), ("enter",), ("2",)], ids=["sessions", "session", "gates"])
def test_view(compare, size, keys):
    assert compare(size, keys)


@pytest.mark.parametrize("theme", ["light", "high-contrast", "colour-blind"])
def test_theme(compare, theme):
    assert compare(SMALL, theme=theme)


def test_long_names_and_a_long_refusal(compare):
    assert compare(SMALL, snapshot=crowded(storm(label="hookify/require-tests-run", message=CHECKLIST)))


@pytest.mark.parametrize("keys", [(), ("H",)], ids=["sessions", "hosts"])
def test_several_hosts(compare, keys, monkeypatch):
    monkeypatch.setattr("gatewatch.tui.hosts.dialog.__version__", "0.6.0")
    assert compare(SMALL, keys, snapshot=fleet(down(), up("lab", read_only=True, clock_ahead=42)))


def test_empty(compare):
    assert compare(SMALL, snapshot=Snapshot(NOW, searched=["/home/dev/.claude", "/home/dev/.codex"]))


def test_confirm_dialog(compare, plan_as):
    plan = Plan(
        "bypass", "Bypass review.sh", ["Skip Stop review.sh for 10m"], ["shop · checkout"], print, ["It is inferred"]
    )
    plan_as(lambda *_: plan)
    assert compare(SMALL, ["b"])
