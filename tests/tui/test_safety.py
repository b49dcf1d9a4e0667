"""Hostile text stays text, and a failing engine is never a silent freeze."""

import threading

from msgspec.structs import replace

from gatewatch.control.plan import Plan
from gatewatch.model.session import Turn
from gatewatch.model.snapshot import GateSummary, Incident, Notice, Snapshot
from gatewatch.tui.paint import fit, width_of, wrap
from gatewatch.tui.spans import plain
from tests.tui.harness import alert, dashboard
from tests.tui.night import NOW, bypass, finding, gate, night, session

HOSTILE = "[/] [@click=app.quit]x\x1b]0;owned\x07\x1b[2J\x9b1m\u202e\ud800\x00漢[b"


async def test_hostile_text_is_shown_as_text_everywhere(paths, plan_as):
    held = gate("Stop", HOSTILE, 5, HOSTILE, crash_message=HOSTILE)
    found = finding("stop-storm", HOSTILE, 3, held, evidence=[HOSTILE], command=HOSTILE)
    one = session("p", HOSTILE, gates=[held], findings=[found], turn=Turn(1, retry_phrases=[HOSTILE]))
    snapshot = Snapshot(
        NOW,
        [one],
        gates=[GateSummary("k", HOSTILE, HOSTILE, HOSTILE, held.definition, [(one.id, held.key)], message=HOSTILE)],
        incidents=[Incident("i", "lockout", "stuck", HOSTILE, NOW, [one.id], supervisor=HOSTILE)],
        notices=[Notice(HOSTILE, "alarm")],
        grants=[bypass(label=HOSTILE, session=one.id, cause=HOSTILE), bypass(id="g2")],
    )
    async with dashboard(paths, snapshot, size=(160, 48)) as ui:

        async def check(wanted="[/] [@click"):
            await ui.sees(wanted)
            assert not set(ui.text()) & set("\x1b\x07\x9b\u202e\ud800\x00")

        await ui.push(replace(snapshot), [alert(f"ring{HOSTILE}")])
        await check("ring[/]")
        for keys in (["enter"], ["escape", "2"], ["!"], ["escape", "u"], ["escape", "1", "N"]):
            await ui.press(*keys)
            await check()
        await ui.press("escape", "ctrl+p", *"[/]")
        await check("Open p · [/] [@click")
        await ui.press("escape")
        plan_as(lambda *_: Plan("x", f"Do {HOSTILE}", [HOSTILE], [HOSTILE], print, [HOSTILE]))
        await ui.press("i")
        await check("Do [/] [@click")


def test_wide_characters_never_overflow_a_cell_or_a_line():
    text = "漢字👩‍🔬 é " * 9 + "x" * 40
    for width in range(2, 30):
        assert width_of(fit(text, width)) == width
        lines = wrap(text, width)
        assert max(map(width_of, lines)) <= width
        assert "".join(map(plain, lines)).replace(" ", "") == text.replace(" ", "")


class FlakyHost:
    def __init__(self):
        self.mended, self.closed = threading.Event(), False

    def follow(self, stop):
        yield night()
        if not self.mended.is_set():
            raise OSError("the disk is gone")
        stop.wait()

    def wake(self, everything):
        """It never sleeps."""

    def ask(self, query):
        return []

    def close(self):
        self.closed = True


async def test_an_engine_error_is_shown_until_it_recovers(paths):
    host = FlakyHost()
    async with dashboard(paths, None, host=host) as ui:
        await ui.sees("the disk is gone")
        assert "shop · checkout" in ui.text()
        host.mended.set()
        await ui.until(lambda: "ALARM" not in ui.text())
    assert host.closed


async def test_a_silent_engine_is_shown(paths):
    async with dashboard(paths, night(), patience=0.2) as ui:
        await ui.sees("The screen is stale")


async def test_a_burst_of_alerts_rings_once_in_one_toast(paths, monkeypatch):
    monkeypatch.setattr("gatewatch.tui.ringer._BURST_SECONDS", 600)
    async with dashboard(paths, night()) as ui:
        bells = []
        monkeypatch.setattr(ui.app, "bell", lambda: bells.append(1))
        await ui.push(night(), [alert("Cleared: all is well", cleared=True)])
        await ui.sees("Cleared: all is well")
        assert not bells and ui.text().count("Cleared") == 1
        for title in ("one", "two"):
            await ui.push(night(), [alert(title)])
        await ui.sees("2 alerts, 1 cleared")
        assert bells == [1] and "one | two | Cleared: all is well" in ui.line("2 alerts")
