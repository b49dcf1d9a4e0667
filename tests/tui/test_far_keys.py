"""Each key goes to the host of the selected row, and to no other."""

import json

import pytest
from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control import requests
from gatewatch.hosts.queries import AtHost, Checks, SupervisorLogs
from gatewatch.model.session import Question
from gatewatch.model.snapshot import GateSummary, Incident, Notice
from gatewatch.model.supervisors import Suggestion
from tests.support.rig import hooks
from tests.tui.fleet import down, fleet, on_screen, part, up
from tests.tui.night import NOW, bypass, session
from tests.tui.test_setting_up import following

YES = ("right", "enter")


async def press_each(ui, *keys):
    for key in keys:
        await ui.press(key)


def sent(ui):
    """Where each request that was carried out went. Nothing may even have been planned elsewhere."""
    board = ui.app.far_end
    assert {host for each in board.planned for host in each} == {host for each in board.done for host in each}
    return [(host, type(request)) for each in board.done for host, request in each.items()]


@pytest.mark.slow(but_one_in=5)
@pytest.mark.parametrize("host", [None, "build"])
@pytest.mark.parametrize(
    ("tab", "keys", "kind"),
    [
        ("1", ("b", *YES), requests.Bypass),
        ("1", ("S", *YES), requests.Install),
        ("1", ("z", "enter"), requests.Snooze),
        ("1", ("a",), requests.Attach),
        ("1", ("c", "x", "enter", "enter", "enter", *YES), requests.SetSupervisor),
        ("4", ("R", *YES), requests.Restart),
        ("4", ("d", *YES), requests.Disable),
        ("4", ("S", *YES), requests.Install),
    ],
)
async def test_a_key_goes_to_the_host_of_its_row(paths, host, tab, keys, kind):
    async with on_screen(paths, fleet(up(), up("lab"))) as ui:
        await ui.press(tab, "/", *(host or "local"), "enter")
        await press_each(ui, *keys)
        assert sent(ui) == [(host, kind)]


async def test_doctor_and_the_log_are_asked_of_the_rows_host(paths):
    async with on_screen(paths, fleet(up())) as ui:
        await ui.press("/", *"build", "enter", "D")
        await ui.press("escape", "4", "j", "l")
        assert "Log of warden (build)" in ui.text()
        asked = [each for each in ui.app.far_end.asked if isinstance(each, AtHost)]
        assert asked == [AtHost("build", Checks("/home/dev/api")), AtHost("build", SupervisorLogs("warden", 300))]


async def test_the_terms_of_a_far_disable_are_edited_and_its_host_is_shown(paths):
    async with on_screen(paths, fleet(up())) as ui:
        await press_each(ui, "4", "j", "d")
        assert "• build" in ui.line("Host ")
        await press_each(ui, "tab", "2", "m", "enter", "enter")
        assert ui.app.far_end.done == [{"build": requests.Disable("warden", None, 120)}]


async def test_the_answer_hook_is_installed_where_the_prompt_is(paths):
    asking = session("web", "a", "waiting", questions=[Question("", "permission", "Bash", "Run?", needs_install=True)])
    async with on_screen(paths, fleet(up(), build=part("build", [replace(asking, host="build")]))) as ui:
        await ui.press("/", *"build", "enter")
        await press_each(ui, "A", *YES)
        assert ui.app.far_end.done == [{"build": requests.Install(answers=True)}]


async def test_with_no_row_to_go_by_install_asks_for_the_host_and_no_alarm_names_its_key(paths):
    alarmed = part(None, notices=[Notice("Run `gatewatch install`.", "alarm")])
    async with on_screen(paths, fleet(up(), local=alarmed)) as ui:
        assert "Run `gatewatch install`." in ui.line("ALARM")
        await press_each(ui, "/", *"zzz", "enter", "S")
        assert "Install on which host?" in ui.text()
        await press_each(ui, "j", "enter", *YES)
        assert sent(ui) == [("build", requests.Install)]


async def test_restart_on_a_far_row_does_not_just_take_this_machines_supervisor(paths):
    async with on_screen(paths, fleet(up(), build=part("build", supervisors=[]))) as ui:
        await ui.press("/", *"build", "enter", "R")
        assert "warden on local is up" in ui.text() and ui.app.far_end.planned == []


async def test_a_far_supervisor_is_changed_without_this_machines_values(paths):
    config = Config(supervisor=(SupervisorConfig("warden", "own-match", "unix:/own.sock"),))
    async with on_screen(paths, fleet(up()), config=config) as ui:
        await press_each(ui, "4", "j")
        assert "own-match" not in ui.text()
        await press_each(ui, "c", "enter")
        assert "Change supervisor warden on build" in ui.text() and "own" not in ui.text().replace("down", "")
        await press_each(ui, *"go", "enter", *YES)
        assert ui.app.far_end.done == [{"build": requests.SetSupervisor("warden", {"start": "go"})}]


async def test_a_far_draft_is_accepted_on_its_host(paths):
    draft = Suggestion("guard.sh", "No", ("build-job-0000",), "[recipes]", recipe="agent-supervisor", host="build")
    async with on_screen(paths, fleet(up(), build=part("build", suggestions=[draft]))) as ui:
        await press_each(ui, "4", "G")
        assert "to the config on build" in ui.text()
        await press_each(ui, "c", *YES)
        assert sent(ui) == [("build", requests.AcceptRecipe)]


def shared(*states):
    """One gate that holds a session on each host."""
    snapshot = fleet(*states)
    members = [(each.id, each.gates[0].key) for each in snapshot.sessions]
    held = snapshot.sessions[0].gates[0]
    snapshot.gates = [GateSummary("k", held.event, held.hook, held.label, held.definition, members)]
    snapshot.incidents = [Incident("i", "lockout", "stuck", "guard.sh locks out", NOW, list(dict(members)), members)]
    return snapshot


async def test_an_incident_is_bypassed_on_the_hosts_that_answer_and_are_on_show(paths):
    async with on_screen(paths, shared(up(), down("lab"))) as ui:
        await ui.press("B")
        assert "build, local" in ui.line("Hosts ")
        await press_each(ui, *YES, "H", "G", "enter", "B", *YES)
        assert [set(each) for each in ui.app.far_end.done] == [{None, "build"}, {"build"}]


async def test_a_gate_on_several_hosts_is_marked_on_the_one_that_is_chosen(paths):
    async with on_screen(paths, shared(up(), down("lab"))) as ui:
        await press_each(ui, "2")
        assert "3 hosts" in ui.line("1 stale guard.sh")
        await press_each(ui, "L")
        assert "In the config of which host?" in ui.text()
        await press_each(ui, "enter", *YES)
        assert sent(ui) == [("build", requests.Expect)]


async def test_revoking_all_leaves_out_a_lost_host_and_so_shuts_the_rest(paths):
    parts = {host or "local": part(host, grants=[bypass(id=f"g-{host}", host=host)]) for host in (None, "build", "lab")}
    async with on_screen(paths, fleet(up(), down("lab"), **parts)) as ui:
        await press_each(ui, "u", "G", "enter", *YES)
        assert sent(ui) == [(None, requests.Revoke), ("build", requests.Revoke)]


@pytest.mark.slow
async def test_over_a_real_link_a_gate_is_renamed_there_and_its_row_goes_stale(paths, machines):
    far = machines()
    chat = far.chat()
    (far.paths.claude_dirs[0] / "settings.json").write_text(json.dumps({"hooks": hooks("Stop", "~/review.sh")}))
    chat.blocked_stops(6, "~/review.sh", True)
    before = paths.config_file.read_text()
    async with following(paths) as ui:
        await ui.sees("STORM")
        await ui.press("m", "ctrl+u", *"Reviewer", "enter")
        await ui.sees("Host    • build")
        await ui.press(*YES)
        await ui.sees("Stop Reviewer")
        assert "Reviewer" in far.paths.config_file.read_text() and paths.config_file.read_text() == before
        await ui.press("D")
        await ui.sees("Doctor: build:")
        await ui.press("escape")
        far.cut()
        await ui.sees("was STORM")
        far.unplugged.unlink()
        await ui.until(lambda: "stale" not in ui.text() and "DOWN" not in ui.text())
