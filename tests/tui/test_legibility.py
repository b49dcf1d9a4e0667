"""No text is drawn in the colour of its own ground."""

import pytest

from gatewatch.config import Config
from gatewatch.config.ui import UiConfig
from gatewatch.control.plan import Plan
from gatewatch.control.requests import Bypass
from tests.tui.harness import dashboard
from tests.tui.night import night


def invisible(ui):
    return [
        text
        for strip in ui.app.screen._compositor.render_strips()
        for text, style, _ in strip
        if text.strip() and text.isascii() and style and style.color and style.color == style.bgcolor
    ]


@pytest.mark.slow(but_one_in=4)
@pytest.mark.parametrize("theme", ["dark", "light", "high-contrast", "colour-blind"])
async def test_views_and_dialogs_hide_no_text(paths, plan_as, theme):
    async with dashboard(paths, night(), Config(ui=UiConfig(theme))) as ui:
        for key in ("2", "3", "4", "5", "1", "?", "escape", "T", "escape", "!", "escape", ":", "escape"):
            await ui.press(key)
            assert invisible(ui) == [], key
        plan = Plan("bypass", "Bypass review.sh", ["Skip it"], ["shop"], print)
        plan_as(lambda *_: plan)
        ui.app.main.view.act(Bypass([]))
        await ui.sees("Skip it")
        assert "[ ] once" in ui.text() and invisible(ui) == []
        await ui.pilot.click("Checkbox")
        await ui.settle()
        assert "[x] once" in ui.text() and invisible(ui) == []
