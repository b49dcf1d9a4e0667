"""The dialog behind `r`."""

from msgspec.structs import replace

from gatewatch.control.plan import Plan
from gatewatch.control.requests import RESUME_PROMPT, Outcome, Relaunch, Resume
from tests.tui.harness import dashboard
from tests.tui.night import night, session


def only(state, **offers):
    one = session("web", "fonts", state)
    one.offers |= offers
    return replace(night(), sessions=[one], incidents=[])


async def test_a_plain_wake_is_sent_from_the_dialog_by_its_second_enter(paths, plan_as):
    sent = []
    plan_as(lambda _, request: Plan("resume", "Wake", ["a wake"], [], lambda _: sent.append(request) or Outcome("Up.")))
    async with dashboard(paths, only("idle")) as ui:
        await ui.press("r", "enter")
        assert RESUME_PROMPT in ui.text() and not sent
        await ui.press("enter")
        await ui.sees("Up.")
        await ui.press("r", *"go", "enter", "enter")
        await ui.until(lambda: len(sent) == 2)
    assert sent == [Resume("fonts-0000"), Resume("fonts-0000", "go")]


async def test_a_wake_that_warns_is_confirmed_first(paths, applied):
    async with dashboard(paths, only("idle")) as ui:
        await ui.press("r", "enter", "enter")
        await ui.sees("a warning")
        assert not applied
        await ui.press("right", "enter")
        await ui.until(lambda: applied)
    assert applied == [Resume("fonts-0000")]


async def test_an_ended_run_is_copied_or_started_after_a_confirmation(paths, applied):
    async with dashboard(paths, only("ended", **{"resume-background": ""})) as ui:
        await ui.press("r", "ctrl+y")
        assert ui.app.clipboard == "cd /home/dev/web && claude --resume fonts"
        await ui.press("r", *"go", "enter")
        await ui.sees("a warning")
        assert not applied and ui.app.focused.id == "cancel"
        await ui.press("right", "enter")
        await ui.until(lambda: applied)
    assert applied == [Relaunch("fonts-0000", "go")]


async def test_a_run_that_cannot_be_started_has_only_its_command(paths, applied):
    async with dashboard(paths, only("ended")) as ui:
        await ui.press("r")
        assert "did not see" in ui.text() and not ui.app.screen.query("Input")
        await ui.press("enter")
        assert ui.app.clipboard.endswith("claude --resume fonts")
    assert not applied
