"""What a dialog says that its keys do, and what a bypass shows."""

import asyncio
import threading
from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from gatewatch.config.keys import BINDINGS, EVERYWHERE
from gatewatch.control.plan import Outcome, Plan
from gatewatch.control.requests import Attach, Bypass, Note, Resume
from gatewatch.errors import GatewatchError
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Suggestion
from gatewatch.tui.dialogs.confirm import ConfirmDialog
from tests.tui.harness import clicks, dashboard
from tests.tui.night import NOW, finding, gate, night, session

PLAN = Plan("bypass", "Plan to bypass", ["a change"], ["a session"], lambda _: Outcome("Done"))


def guarded(diagnosis, harmful=False, stuck=True):
    guard = gate("PreToolUse", "guard.sh", 3, "No resets", tools=["Bash"])
    findings = [finding("refusal-ladder", "It tries again.", 3, guard, diagnosis=diagnosis, harmful=harmful)]
    return Snapshot(NOW, [session("shop", "dates", gates=[guard], findings=findings * stuck, shim_reaches=True)])


async def test_the_hint_says_what_enter_does_wherever_the_focus_is(paths, applied):
    async with dashboard(paths, night()) as ui:
        for keys, hint in [
            ("b", "enter to cancel · → for Confirm"),
            ("right", "enter to confirm"),
            ("left", "tab to edit"),
            ("tab", "enter for Confirm"),
            ("tab", "enter to tick"),
            ("enter", "enter to untick"),
            ("tab tab enter", "enter to confirm"),
            ("left", "enter to cancel"),
        ]:
            await ui.press(*keys.split())
            await ui.sees(hint)
    assert not applied


@pytest.mark.slow(but_one_in=5)
@pytest.mark.parametrize("keys", ["b enter", "b escape", "b q", "n escape", "2 b escape"])
async def test_a_cancel_is_acknowledged(paths, applied, keys):
    async with dashboard(paths, night()) as ui:
        await ui.press(*keys.split())
        await ui.sees("Cancelled: Nothing was")
    assert not applied


async def test_a_dialog_that_can_do_nothing_has_no_confirm_and_no_fields(paths, plan_as):
    def refuse(context, request):
        raise GatewatchError("the settings cannot be edited")

    plan_as(refuse)
    async with dashboard(paths, guarded("guarding")) as ui:
        await ui.press("b")
        await ui.sees("enter to close")
        assert "the settings cannot be edited" in ui.text()
        assert not any(word in ui.text() for word in ("Confirm", "Reason", "only this call", "Cancel"))
        await ui.press("tab", "right", "enter")
        assert len(ui.app.screen_stack) == 1 and "Cancelled" not in ui.text()


async def test_terms_that_are_refused_can_be_edited(paths, plan_as):
    def planner(context, request):
        if request.only_call:
            raise GatewatchError("that call is gone")
        return PLAN

    plan_as(planner)
    async with dashboard(paths, guarded("guarding")) as ui:
        await ui.press("b")
        await ui.sees("that call is gone")
        assert "for Confirm" not in ui.text()
        await ui.burst(*clicks(*ui.place("only this call")))
        await ui.sees("a change")


@pytest.mark.slow(but_one_in=2)
@pytest.mark.parametrize(
    ("snapshot", "narrow"),
    [
        (("guarding",), True),
        ((None, True), True),
        ((None, False, False), True),
        ((None,), False),
        (("broken", True), False),
    ],
)
async def test_the_bypass_of_a_guard_starts_at_the_one_call(paths, applied, snapshot, narrow):
    async with dashboard(paths, guarded(*snapshot)) as ui:
        await ui.press("b")
        await ui.press("right", "enter")
        await ui.until(lambda: applied)
    assert applied == [Bypass([("dates-0000", "PreToolUse:guard.sh")], 600, narrow, "", narrow)]


async def test_unticking_once_widens_the_bypass_and_an_edit_keeps_the_call_that_was_read(paths, plan_as):
    asked = []

    def planner(context, request):
        asked.append(request)
        return changed(PLAN, calls={(request.refusals or [f"r{len(asked)}"])[0]: "git reset --hard [b]"})

    plan_as(planner)
    async with dashboard(paths, guarded("guarding")) as ui:
        await ui.press("b")
        await ui.sees("git reset --hard [b]")
        await ui.burst(*clicks(*ui.place("[x] once")))
        await ui.sees("[ ] only this call")
    assert (asked[-1].once, asked[-1].only_call, asked[-1].refusals) == (False, False, ["r1"])


async def test_a_long_call_leaves_the_warning_in_view_and_can_be_read_to_its_end(paths, plan_as):
    call = "echo harmless\n" * 60 + "rm -rf the-end"
    plan_as(lambda context, request: changed(PLAN, warnings=["a warning"], calls={"r": call}))
    async with dashboard(paths, guarded("guarding")) as ui:
        await ui.press("b")
        await ui.sees("in full below")
        assert "a warning" in ui.text()
        await ui.press("G")
        await ui.sees("rm -rf the-end")


async def test_attaching_asks_no_question(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("a")
        await ui.until(lambda: applied)
    assert applied == [Attach("checkout-0000")]


@pytest.mark.slow(but_one_in=4)
@pytest.mark.parametrize(
    ("keys", "read_only", "words"),
    [
        ("Q", False, "Q does nothing. ? lists the keys"),
        ("b", True, "--read-only"),
        ("5 b", False, "b has nothing to act on"),
        ("b y", False, "y does nothing in this dialog"),
    ],
)
async def test_a_key_that_does_nothing_says_so(paths, applied, keys, read_only, words):
    async with dashboard(paths, night(), size=(160, 48), read_only=read_only) as ui:
        await ui.press(*keys.split())
        await ui.sees(words)


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("view", "123456")
async def test_every_acting_key_answers_on_an_empty_screen(paths, view):
    keys = {each.keys for each in BINDINGS.values() if each.acts and each.place != EVERYWHERE} - {"d"} | set("RBu")
    async with dashboard(paths, Snapshot(NOW)) as ui:
        await ui.press(view)
        for key in sorted(keys):
            said, before = [], ui.text()
            ui.app.toast = lambda *words, said=said, **more: said.append(words)
            await ui.press(key)
            assert said or ui.text() != before, key
            if len(ui.app.screen_stack) > 1:
                await ui.press("escape")


@pytest.mark.parametrize("key", "nr")
async def test_words_are_sent_by_the_same_keys_as_a_note_and_as_a_resume(paths, plan_as, key):
    sent = []
    plan_as(lambda context, request: changed(PLAN, apply=lambda _: sent.append(request) or Outcome("Done")))
    async with dashboard(paths, Snapshot(NOW, [session("shop", "dates", "idle", shim_reaches=True)])) as ui:
        await ui.press(key, "h", "i", "enter", "enter")
        await ui.until(lambda: sent)
    assert sent == [(Note if key == "n" else Resume)("dates-0000", "hi")]


async def test_what_was_said_of_one_key_goes_with_the_next(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("b", "escape")
        await ui.sees("Cancelled")
        await ui.press("e")
        assert "Cancelled" not in ui.text()


async def test_a_lockout_with_a_drafted_supervisor_advises_setting_it_up(paths):
    draft = Suggestion("supervisor.sh", "unreachable", ("migrate-0000", "seed-0000"), "")
    async with dashboard(paths, replace(night(), supervisors=[], suggestions=[draft]), size=(160, 48)) as ui:
        await ui.press("j")
        await ui.sees("c set up its daemon")
        assert "4 set up its daemon" in ui.text() and "bypass all" not in ui.text()


async def test_no_bypass_is_advised_for_a_gate_whose_daemon_is_back(paths):
    snapshot = replace(night(), supervisors=[])
    snapshot.incidents[0].command = "gatewatch resume migrate"
    async with dashboard(paths, snapshot) as ui:
        assert "4 resume them" in ui.text() and "bypass all" not in ui.text()


async def test_a_plan_that_arrives_while_the_app_closes_is_dropped(paths, plan_as, monkeypatch):
    closing, asked = threading.Event(), []

    def planner(context, request):
        asked.append(request)
        closing.wait(30)
        return PLAN

    async def let_the_plan_arrive(dialog):
        closing.set()
        await asyncio.sleep(0.3)

    plan_as(planner)
    monkeypatch.setattr(ConfirmDialog, "on_unmount", let_the_plan_arrive, raising=False)
    async with dashboard(paths, guarded("guarding")) as ui:
        await ui.pilot.press("b")
        await ui.until(lambda: asked)
    assert closing.is_set()
    assert not ui.app.return_code
