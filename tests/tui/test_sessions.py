import pytest
from msgspec.structs import replace

from gatewatch.model.gate import RunningHook
from gatewatch.model.session import Turn
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.tui.widgets.table import Table
from tests.tui.harness import dashboard
from tests.tui.night import NOW, bypass, finding, gate, night, session


def order(ui, *names):
    return sorted(names, key=ui.text().index)


async def test_rows_say_what_holds_each_session(paths):
    async with dashboard(paths, night()) as ui:
        assert ui.line("STORM  ").split() == [
            "▶",
            "STORM",
            "shop",
            "·",
            "checkout",
            "Stop",
            "review.sh",
            "31",
            "1/8",
            "2",
            "4",
            "48m",
        ]
        assert "approve: npm test" in ui.line("WAITING")
        assert "5 live · 3 stuck" in ui.line("supervisor DOWN 14m")
        assert "R restart" in ui.line("blocks 2 sessions")
        assert "./hooks/review.sh · .claude/settings.json · pid 4121 · tmux 0:2.1" in ui.line("Hook")


async def test_the_header_counts_every_row_that_gave_up(paths):
    held = gate("PreToolUse", "guard.sh", 3, "No")
    more = {"gates": [held], "findings": [finding("lockout", "It is refused.", 1, held)], "turn": Turn(ending="done")}
    sessions = [session("shop", "resting", "idle", **more), session("api", "over", "ended", **more)]
    async with dashboard(paths, Snapshot(time=NOW, sessions=sessions)) as ui:
        assert "GAVE UP" in ui.line("api · over")
        assert "1 live · 1 stuck · 2 gave up" in ui.text()


async def test_the_next_step_under_a_waiting_bypass_is_to_resume(paths):
    held = gate("PreToolUse", "guard.sh", 3, "No")
    lockout = replace(finding("lockout", "It is refused.", 1, held), action="Leave the gate shut.")
    resting = session("shop", "resting", "idle", gates=[held], findings=[lockout], turn=Turn(ending="done"))
    grant = bypass(session=resting.id, label=held.title, result="pending")
    async with dashboard(paths, Snapshot(NOW, [resting], grants=[replace(grant, label="Stop other.sh")])) as ui:
        await ui.sees("Leave the gate shut.")
        await ui.push(Snapshot(NOW, [resting], grants=[grant]))
        await ui.sees("A bypass is waiting")
        assert "Leave the gate shut." not in ui.text()


async def test_selection_follows_its_row(paths):
    snapshot = night()
    async with dashboard(paths, snapshot) as ui:
        await ui.press("j")
        await ui.push(replace(snapshot, sessions=snapshot.sessions[::-1]))
        assert "api · migrate" in ui.line("▶")
        await ui.press("g")
        assert "web · fonts" in ui.line("▶")


async def test_sorting_keeps_a_subagent_under_its_parent(paths):
    async with dashboard(paths, night(), size=(160, 48)) as ui:
        await ui.press(">", ">")
        assert order(ui, "api · seed", "docs · links", "web · theme", "└ Check") == [
            "api · seed",
            "docs · links",
            "web · theme",
            "└ Check",
        ]
        await ui.click("SESSION ")
        assert order(ui, "api · seed", "web · theme", "└ Check") == ["web · theme", "└ Check", "api · seed"]
        assert "▼SESSION" in ui.text()


async def test_filter_takes_letters_that_are_also_commands(paths):
    async with dashboard(paths, night()) as ui:
        await ui.press("/", *"api !seed", "enter")
        assert "1 of 7" in ui.text() and "api · migrate" in ui.line("▶")
        await ui.press("/", "q")
        await ui.press("ctrl+u", *"zzz")
        assert "Nothing matches “zzz”" in ui.text()
        await ui.press("escape")
        assert "shop · checkout" in ui.text()


async def test_a_double_click_opens_a_session(paths):
    async with dashboard(paths, night()) as ui:
        await ui.click("STORM", times=2)
        for text in ("BLOCKING", "Review is not recorded", "“let me try again”, “same error”", "Timeline"):
            await ui.sees(text)
        await ui.press("escape")
        assert "api · migrate" in ui.text()


async def test_gates_show_passes_latency_and_a_hung_hook(paths):
    snapshot = night()
    snapshot.sessions[0].gates[0].running = [RunningHook(NOW - 90, 77)]
    async with dashboard(paths, snapshot, size=(160, 48)) as ui:
        assert "running 1m review.sh" in ui.line("▶")
        await ui.click("Gates")
        assert ui.line("RUNS 1m review.sh").split()[5:12] == ["1", "31", "31", "0", "4", "42ms", "1.3s"]
        await ui.press("j", "enter")
        await ui.sees("shop · checkout · 2 gates")


async def test_the_palette_opens_a_session(paths):
    async with dashboard(paths, night()) as ui:
        await ui.press("ctrl+p", *"links")
        await ui.sees("Open docs · links")
        await ui.press("enter")
        await ui.sees("docs · links · 0 gates")


async def test_the_empty_screen_says_what_was_searched_and_offers_the_demo(paths):
    async with dashboard(paths, Snapshot(NOW, older=3, searched=[f"{paths.home}/.claude"])) as ui:
        assert "~/.claude" in ui.text()
        await ui.click("show 3 older sessions")
        assert ui.app.far_end.everything
        await ui.pilot.press("d")
    assert ui.app.return_value == "demo"


async def test_progress_skipped_input_and_alarms_are_shown(paths):
    trouble = {"skipped": {"a.jsonl": 3}, "unreadable": {"b.jsonl": "Permission denied"}}
    snapshot = replace(night(), progress=(42, 100), notices=[Notice("The shim is missing", "alarm")], **trouble)
    async with dashboard(paths, snapshot, size=(190, 48)) as ui:
        assert "42% · 3 lines skipped · 1 file unreadable" in ui.line("Reading history")
        assert "The shim is missing" in ui.line("ALARM")
        await ui.press("!")
        assert "3 lines of a.jsonl" in ui.text() and "b.jsonl: Permission denied" in ui.text()


async def test_a_supervisor_that_is_off_has_a_banner_and_grants_count_down(paths):
    snapshot = replace(night(), grants=[bypass(kind="disable", supervisor="warden", session=None)])
    async with dashboard(paths, snapshot, size=(160, 48)) as ui:
        assert "warden is off in all sessions, 7m left" in ui.line("OFF")
        await ui.push(replace(snapshot, time=NOW + 420))
        assert "1 disable (30s left)" in ui.text()


@pytest.mark.slow
async def test_thousands_of_rows_cost_only_the_visible_ones(paths, monkeypatch):
    snapshot = Snapshot(NOW, [session("p", f"s{number}", "ended", activity={}) for number in range(5000)])
    async with dashboard(paths, snapshot) as ui:
        await ui.press("G")
        assert "s4999" in ui.line("▶")
        painted, original = [], Table.render_line
        monkeypatch.setattr(Table, "render_line", lambda table, y: painted.append(y) or original(table, y))
        await ui.push(replace(snapshot, time=NOW + 1))
        assert not painted
        changed = replace(snapshot.sessions[-2], state="working", gates=[gate("Stop", "late.sh", 1, "No")])
        await ui.push(replace(snapshot, sessions=[*snapshot.sessions[:-2], changed, snapshot.sessions[-1]]))
        await ui.until(lambda: painted)
        assert len(set(painted)) == 1 and "late.sh" in ui.text()


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("size", [(20, 6), (50, 12), (130, 24)])
async def test_every_view_survives_an_odd_size(paths, size):
    async with dashboard(paths, night(), size=size) as ui:
        await ui.press("enter", "escape", *"23456?", "escape", "1")
        await ui.pilot.resize_terminal(160, 48)
        await ui.sees("LAST 30 MIN")


@pytest.mark.slow(but_one_in=2)
@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_what_changed_behind_another_tab_is_shown_on_return(paths, size):
    snapshot = night()
    async with dashboard(paths, snapshot, size=size) as ui:
        await ui.press("2")
        first = replace(
            snapshot.sessions[0], name="renamed", gates=[], findings=[finding("stalled", "It is stuck anew.", 1)]
        )
        await ui.push(replace(snapshot, sessions=[first, *snapshot.sessions[1:]]))
        await ui.press("1")
        await ui.sees("It is stuck anew.")
        assert "STALLED" in ui.line("▶")
        await ui.press("2", "enter", "enter")
        await ui.sees("The agent cannot get past it.")
        await ui.press("escape")
        assert "api · migrate" in ui.line("▶") and ui.text().count("▶") == 1
