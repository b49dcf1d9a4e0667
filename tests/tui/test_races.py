"""Input that comes faster than the screen is drawn does what it would do slowly."""

import pytest
from textual import events

from gatewatch.control.requests import Interrupt, Note
from tests.tui.harness import clicks, dashboard, key, resize
from tests.tui.night import night

DIALOGS = {"palette": ":", "help": "?", "notices": "!", "choice": "T", "note": "N", "confirm": "b"}


def keys(*names):
    return list(map(key, names))


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("opener", DIALOGS.values(), ids=DIALOGS)
async def test_a_double_click_outside_closes_a_dialog_and_does_nothing_else(paths, applied, opener):
    async with dashboard(paths, night(), size=(160, 48)) as ui:
        await ui.press("enter")
        before, tab, said = ui.text(), ui.place("2 Gates"), []
        await ui.press(opener)
        assert ui.text() != before
        ui.app.toast = lambda *words, **_: said.append(words)
        await ui.burst(*clicks(*tab, times=2))
        await ui.settle()
        assert ui.text() == before
        assert [title for _, title in said] == ["Cancelled"] * (opener in "TNb")


async def test_a_double_click_on_a_hint_leaves_its_dialog_open(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.burst(*clicks(*ui.place("b bypass"), times=2))
        await ui.settle()
        assert ui.text().count("Plan to bypass") == 1 and len(ui.app.screen_stack) == 2


async def test_enter_on_cancel_is_not_overtaken_by_the_next_key(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("b")
        await ui.burst(*keys("enter", "right"))
        await ui.settle()
        assert not applied and "Plan to" not in ui.text()


async def test_an_unused_escape_does_not_close_the_next_dialog(paths):
    async with dashboard(paths, night()) as ui:
        await ui.burst(*keys("escape", "?"))
        await ui.settle()
        assert "Bypass the gate" in ui.text()


async def test_edits_keep_their_order(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.burst(*keys(*"nsx", "backspace", *"op", "left", "left", "t", "enter", "enter"))
        await ui.sees("Plan to note")
        await ui.press("right", "enter")
    assert applied == [Note("checkout-0000", "stop", None)]


async def test_a_key_acts_on_the_row_that_was_just_clicked(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.burst(*clicks(*ui.place("api · seed")), key("i"))
        await ui.sees("Plan to interrupt")
        await ui.press("right", "enter")
    assert applied == [Interrupt("seed-0000")]


@pytest.mark.slow
async def test_the_palette_runs_what_was_typed_pasted_or_clicked(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.burst(*keys(*":open "), events.Paste("api\n"), *keys("down", "enter", "i"))
        await ui.sees("Plan to interrupt")
        await ui.press("right", "enter", *":zzzz", "enter")
        await ui.sees("Nothing matches")
        await ui.press("ctrl+u")
        await ui.burst(*clicks(*ui.place("Send the agent a note")))
        await ui.sees("Note to api · seed")
    assert applied == [Interrupt("seed-0000")]


@pytest.mark.slow(but_one_in=15)
@pytest.mark.parametrize("opener", [*DIALOGS.values(), ":zzzz", *"123456"])
async def test_every_screen_outlives_every_tiny_window(paths, applied, opener):
    async with dashboard(paths, night()) as ui:
        await ui.press(*opener)
        ui.app.toast("Some words of a toast", "Title", "error")
        for size in [*((width, 9) for width in range(1, 9)), (1, 1), (5, 2), (80, 1), (80, 3), (80, 24)]:
            await ui.burst(resize(*size), *keys("pageup", "pagedown"))
            await ui.until(lambda size=size: ui.app.return_code or ui.app.screen.outer_size == size, "the resize")
            await ui.settle()
            assert len(ui.text().split("\n")) == size[1]
