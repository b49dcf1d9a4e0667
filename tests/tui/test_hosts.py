"""What the screen shows of several hosts."""

import threading

import pytest
from msgspec.structs import replace

from gatewatch.config.keys import resolve_keys
from gatewatch.control.requests import Outcome
from gatewatch.errors import UnknownOutcome
from gatewatch.hosts.queries import GrantResults, Moments
from gatewatch.model.audit import AuditEntry
from gatewatch.model.snapshot import Incident, Notice
from gatewatch.tui.commands import Keymap
from gatewatch.tui.next_step import Keys
from gatewatch.tui.spans import plain
from tests.tui.fleet import CURE, connecting, down, fleet, locked_out, on_screen, part, up
from tests.tui.night import NOW, bypass, night, session


def words(ui):
    """Of the dialog, if there is one, with wrapped lines joined."""
    lines = ui.text().splitlines()
    return " ".join(" ".join([line.split("│")[1] for line in lines if "│" in line] or lines).split())


def nothing(host):
    return part(host, [], supervisors=[])


async def test_the_host_column_comes_and_goes_with_the_second_host(paths):
    async with on_screen(paths, night()) as ui:
        alone = ui.text()
        assert "HOST" not in alone and "local" not in alone and "hosts" not in alone
        await ui.push(replace(night(), hosts=[up()]))
        assert "local" in ui.line("STORM  ")
        await ui.press("?")
        assert "local is this machine" in ui.text()
        await ui.press("escape")
        await ui.push(night())
        assert ui.text() == alone


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("tab", "124")
async def test_hosts_that_differ_in_their_last_letters_are_told_apart_at_80_columns(paths, tab):
    names = [f"build-agent-eu-central-{number}" for number in (17, 18)]
    async with on_screen(paths, fleet(*map(up, names))) as ui:
        await ui.press(tab)
        for ending in ("17", "18"):
            await ui.press("/", "ctrl+u", *f"central-{ending}", "enter")
            assert "HOST" in ui.text()
            assert f"-{ending} " in ui.line("▶") or "3 hosts" in ui.line("▶")


async def test_the_filter_matches_hosts_and_containers(paths):
    boxed = locked_out("boxed", "build", container="devbox")
    async with on_screen(paths, fleet(up(), build=part("build", [boxed, locked_out("bare", "build")]))) as ui:
        for text, count in (("build", 2), ("local", 1), ("devbox", 1)):
            await ui.press("/", "ctrl+u", *text, "enter")
            assert f"Sessions · {count} of 3" in ui.text()
        assert "build/devbox" in ui.line("▶")


async def test_a_container_and_a_process_out_of_sight_show_with_one_host(paths):
    unseen = session("web", "theme", container="devbox", out_of_sight="Its process is in a VM.")
    async with on_screen(paths, part(None, [unseen])) as ui:
        assert ui.line("▶").split()[1:3] == ["working?", "devbox"]
        assert "Its process is in a VM." in ui.text() and "Container devbox" in ui.text()


async def test_a_pick_narrows_each_tab_says_what_it_hides_and_ends_with_its_host(paths):
    async with on_screen(paths, fleet(up(), up("lab"))) as ui:
        await ui.press("H", "G", "enter")
        assert ui.app.only_host == "lab"
        for tab in "124":
            await ui.press(tab)
            assert "hidden: 2 stuck" in ui.line("ONLY  lab")
            assert " lab " in ui.line("▶") and "build" not in ui.text() and "local" not in ui.text()
        await ui.push(fleet(up()))
        assert ui.app.only_host == "" and "ONLY" not in ui.text() and "no longer show only lab" in ui.text()


async def test_opening_a_hidden_session_ends_the_pick(paths):
    async with on_screen(paths, fleet(up())) as ui:
        await ui.press("H", "G", "enter", ":", *"home-job", "enter")
        assert ui.app.only_host == "" and "local: api · home-job · 1 gate" in ui.text()


@pytest.mark.slow
async def test_fifty_hosts_are_listed_and_ten_that_are_down_take_one_line_on_every_tab(paths):
    states = [(down if number % 5 == 4 else up)(f"h{number:02}") for number in range(49)]
    states += [down("gone"), up("odd", read_only=True, clock_ahead=-300, version="0.5.9")]
    alarmed = {each.name: part(each.name, notices=[Notice("The shim is missing", "alarm")]) for each in states}
    async with on_screen(paths, fleet(*states, **alarmed)) as ui:
        for tab in "654321":
            await ui.press(tab)
            assert "H why" in ui.line("10 hosts do not answer: h04, h09 and 8 more")
        assert ui.text().count("ALARM") == 2 and "! +49" in ui.text()
        await ui.press("H")
        assert "DOWN" in ui.line("▶ gone") and CURE in words(ui)
        await ui.press("G")
        assert all(each in ui.line("▶ odd") for each in ("0.5.9", "-5m", "read-only"))
        assert "5m behind" in ui.text()


async def test_a_long_error_is_read_whole(paths):
    async with on_screen(paths, fleet(down(error="[/]word " * 90 + "the cure"))) as ui:
        await ui.press("H", "w")
        assert "[/]word the cure" in words(ui)


@pytest.mark.slow
async def test_stale_rows_say_so_in_words_and_offer_nothing(paths):
    async with on_screen(paths, fleet(down())) as ui:
        assert "1 live · 2 stuck · 1 stale" in ui.text() and "build has not answered for 3m" in ui.line("DOWN")
        await ui.press("/", *"build", "enter")
        assert ui.line("▶").split()[1] == "stale" and "was LOCKOUT" in ui.line("▶")
        assert "build was last heard at 02:59:00, 3m ago" in ui.text()
        assert "its host key is not known" in words(ui) and "bypass it" not in ui.text()
        for key in "benatELmczDS":
            await ui.press(key)
            assert "its host build does not answer; H (hosts) says why" in words(ui), key
        await ui.press("2")
        assert "stale guard.sh" in ui.text()
        await ui.press("4", "/", *"build", "enter")
        assert ui.line("▶").split()[1] == "stale" and "was up" in ui.line("▶")
        assert "unknown" in ui.line("1 live")
        for key in "Rdlc":
            await ui.press(key)
            assert "its host build does not answer" in words(ui), key
        assert ui.app.far_end.planned == []
        assert Moments("build-job-0000") not in ui.app.far_end.asked


async def test_a_read_only_host_is_read_and_not_acted_on(paths):
    async with on_screen(paths, fleet(up(read_only=True))) as ui:
        await ui.press("/", *"build", "enter")
        for key in "bzmcS":
            await ui.press(key)
            assert "is served with --read-only" in words(ui), key
        await ui.press("D")
        assert "Doctor: build:/home/dev/api" in ui.text() and ui.app.far_end.planned == []


@pytest.mark.parametrize(("state", "told"), [(connecting(), "Still connecting to"), (down(), "No answer from")])
async def test_an_empty_screen_claims_nothing_of_a_host_that_is_not_heard(paths, state, told):
    async with on_screen(paths, fleet(state, local=nothing(None), build=nothing("build"))) as ui:
        for tab in "421":
            await ui.press(tab)
            assert f"{told} build" in ui.text() and "0 known stuck" in ui.text()
            assert not any(claim in ui.text() for claim in ("No sessions", "No hooks", "No supervisor"))
        await ui.push(fleet(up(), local=nothing(None), build=nothing("build")))
        assert "No sessions" in ui.text() and "0 stuck" in ui.text()


async def test_a_lone_far_host_is_named_without_a_column(paths):
    async with on_screen(paths, replace(part("build"), hosts=[up()], has_local=False)) as ui:
        assert "HOST" not in ui.text() and "on build" in ui.line("1 live")
        await ui.press("enter")
        assert "Prompts and prose stay on build." in ui.text()


async def test_incidents_with_missing_parts_are_tolerated(paths):
    incidents = [
        Incident("h", "host-down", "attention", "build is down", NOW, [], host="build"),
        Incident("i", "lockout", "stuck", "x.sh locks out 2 sessions", NOW, ["a", "b"], [("a", "k"), ("b", "k")]),
    ]
    async with on_screen(paths, replace(fleet(down()), incidents=incidents)) as ui:
        assert "B bypass" not in ui.line("x.sh locks out")
        await ui.press("!")
        assert f"build: {CURE}" in words(ui)


async def test_a_far_path_is_never_shortened_by_this_machines_home(paths):
    far = replace(session("web", "theme"), host="build", project=f"{paths.home}/web")
    async with on_screen(paths, fleet(up(), local=nothing(None), build=part("build", [far])), size=(200, 48)) as ui:
        assert f"build:{paths.home}/web" in ui.text() and "~/web" not in ui.text()


async def test_a_far_resume_line_says_where_to_run_it(paths, monkeypatch):
    monkeypatch.setattr("gatewatch.tui.dialogs.resume.copy_on_desktop", lambda line: None)
    dead = replace(session("web", "theme", "died"), host="build")
    async with on_screen(paths, fleet(up(), local=nothing(None), build=part("build", [dead]))) as ui:
        await ui.press("r")
        assert "a terminal on build" in ui.text()
        await ui.press("ctrl+y")
        assert ui.app.clipboard == f": 'run this on build'; {dead.resume_line}"


async def test_an_order_whose_answer_was_lost_is_unknown_and_is_not_repeated(paths):
    async with on_screen(paths, fleet(up(), local=nothing(None))) as ui:
        ui.app.far_end.outcome = UnknownOutcome("the order went to build")
        await ui.press("b")
        await ui.press("right", "enter")
        assert "It is not known whether this was done." in ui.text() and "the order went to build" in ui.text()
        assert "failed" not in ui.text()
        await ui.press("enter")
        assert len(ui.app.far_end.done) == 1


async def test_a_grant_on_a_lost_host_has_no_verdict_until_that_host_gives_one(paths):
    def with_grant(state, now):
        grant = bypass(session="build-job-0000", result="pending", host="build", expires=NOW + 60)
        return fleet(state, now=now, build=part("build", grants=[grant]))

    def titles():
        return [message.title for message in ui.app.messages.latest]

    async with on_screen(paths, with_grant(up(), NOW)) as ui:
        await ui.push(with_grant(down(), NOW + 10))
        assert "unknown" in ui.line("1 bypass") and "its host was lost" in words(ui)
        await ui.push(with_grant(down(), NOW + 100))
        assert titles() == ["Unknown"]
        ui.app.far_end.audit = [AuditEntry(1, NOW, "", "bypass", "", "lint.sh", "", "applied", "", "g1", "build")]
        await ui.push(fleet(up(), now=NOW + 200))
        assert titles() == ["Applied", "Unknown"] and "bypass lint.sh on build" in ui.text()


async def test_a_grant_that_no_snapshot_listed_before_its_host_was_lost_is_unknown(paths):
    async with on_screen(paths, fleet(up(), local=nothing(None))) as ui:
        ui.app.far_end.outcome = Outcome("It is open", ["g9"])
        await ui.press("b")
        await ui.press("right", "enter")
        await ui.push(fleet(down(), now=ui.app.awaited["g9"] + 5))
        assert GrantResults(["g9"]) in ui.app.far_end.asked
        assert "Unknown: grant g9" in ui.text()


async def test_a_grant_for_all_sessions_is_shown_for_those_of_its_host_alone(paths):
    def calm(host, **more):
        return part(host, [replace(session("web", host or "home"), host=host)], **more)

    grants = [bypass(session=None, host="build")]
    async with on_screen(paths, fleet(up(), local=calm(None), build=calm("build", grants=grants))) as ui:
        for host, shown in (("local", False), ("build", True)):
            await ui.press("/", "ctrl+u", *host, "enter")
            assert ("bypass" in ui.line("▶"), "Grant " in ui.text()) == (shown, shown)


async def test_a_slow_host_holds_up_no_other_rows_timeline(paths):
    async with on_screen(paths, fleet(up(), build=nothing("build")), size=(160, 48)) as ui:
        board, answer = ui.app.far_end, threading.Event()
        ask = board.ask
        board.ask = lambda query: (query != Moments("build-job-0000") or answer.wait(60)) and ask(query)
        await ui.push(fleet(up()))
        await ui.pilot.press("k")
        await ui.until(lambda: ui.app.jobs)
        await ui.pilot.press("j")
        await ui.sees("Nothing recorded yet.")
        assert ui.app.jobs
        answer.set()


def test_only_a_command_for_the_selected_host_becomes_a_key():
    keys = Keys(Keymap({}), ["install"], host="build")
    assert plain(keys.reword("Run `gatewatch install --host build`.")) == "Press S (install)."
    assert plain(keys.reword(other := "Run `gatewatch install --host lab`.")) == other


def test_the_key_gives_way_to_a_config_that_had_it():
    assert resolve_keys({"bypass": "H"})["hosts"] == ()
