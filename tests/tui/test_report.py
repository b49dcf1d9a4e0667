"""The dashboard's Report tab."""

from contextlib import closing

from gatewatch.config import Config
from gatewatch.runtime import open_engine
from tests.support.transcript import Transcript
from tests.tui.harness import dashboard


def read(paths):
    with closing(open_engine(paths, Config())) as engine:
        return engine.refresh()


async def test_it_shows_the_summary_and_the_selected_timeline(paths):
    Transcript(paths.claude_dirs[0]).prompt("Mend [/] the till.").blocked_stops(9)
    Transcript(paths.claude_dirs[0], project="/home/dev/docs").prompt("Check the links.").say()
    async with dashboard(paths, read(paths), size=(160, 48)) as ui:
        await ui.press("6")
        await ui.sees("UNCHECKED  FINISHED  ALL")
        assert ui.line("│ Sessions").split()[1:5] == ["Sessions", "1", "1", "2"]
        assert ui.line("Tokens lost").split()[3:6] == ["800", "-", "800"]
        await ui.sees("Stop review.sh  shop     9 blocks in 1 session")
        await ui.sees("Mend [/] the till.")
        await ui.press("j")
        await ui.sees("Check the links.")
        await ui.press("p")
        await ui.sees("(1h)")


async def test_an_empty_period_says_what_to_do(paths):
    async with dashboard(paths, read(paths)) as ui:
        await ui.press("6")
        await ui.sees("changes the period")
