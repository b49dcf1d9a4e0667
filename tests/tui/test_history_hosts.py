"""The Refusals, Audit and Report tabs with another host."""

from contextlib import asynccontextmanager, closing

import pytest

from gatewatch.hosts import queries
from gatewatch.store import audit, database
from gatewatch.tui.widgets.table import Table
from tests.support.histories import Brake, refused, tamper
from tests.support.machines import open_fleet
from tests.tui.harness import dashboard

TABS = {"3": queries.Refusals, "5": queries.AuditTrail, "6": queries.NightReport}


@pytest.fixture
def far(paths, machines, monkeypatch):
    """Each machine has a refusal, an audit row and a session of the night, in a project of its own."""
    monkeypatch.setattr("gatewatch.tui.report.view.last_evening", lambda now: now - 3600)
    far = machines()
    for where, project in ((paths, "/srv/near"), (far.paths, "/srv/yonder")):
        chat = refused(where, (10, "touch a", "No"), project=project)
        with closing(database.connect(where.database)) as db, db:
            audit.record(db, "note", result="applied", session=chat.id)
    return far


@asynccontextmanager
async def two_hosts(paths):
    async with dashboard(paths, None, host=(fleet := open_fleet(paths)), size=(120, 30)) as ui:
        await ui.until(lambda: len(ui.app.snapshot.sessions) == 2)
        yield ui, fleet


def hosts_listed(ui):
    return {row.host for row in ui.app.main.view.query_one(Table).rows}


@pytest.mark.slow
async def test_each_tab_has_a_host_column_follows_the_chosen_host_and_names_one_that_is_lost(paths, far):
    async with two_hosts(paths) as (ui, _):
        for key in TABS:
            await ui.press(key)
            for only, hosts in (("build", {"build"}), ("local", {None}), ("", {None, "build"})):
                ui.app.only_host = only
                ui.app.redraw()
                await ui.until(lambda hosts=hosts: hosts_listed(ui) == hosts and "Incomplete" not in ui.text())
            await ui.sees("HOST")
        far.cut()
        for key in TABS:
            await ui.press(key)
            await ui.sees("Incomplete for build")
            await ui.until(lambda: hosts_listed(ui) == {None})


@pytest.mark.slow
@pytest.mark.parametrize("key", TABS)
async def test_a_slow_host_does_not_hold_back_the_rows_of_this_one(paths, far, key):
    async with two_hosts(paths) as (ui, fleet):
        tamper(fleet, "build", TABS[key], brake := Brake())
        await ui.pilot.press(key)
        await ui.sees("Incomplete for build: it is slow")
        await ui.until(lambda: hosts_listed(ui) == {None})
        brake.release(999)
        await ui.until(lambda: hosts_listed(ui) == {None, "build"} and "Incomplete" not in ui.text())
