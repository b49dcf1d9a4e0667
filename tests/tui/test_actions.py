"""The dialogs, with the planners replaced by recorders. tests/client has the real ones."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from gatewatch.control.plan import Plan
from gatewatch.control.requests import Bypass, EndTurn, Interrupt, Kill, KillHook, Note, Revoke
from gatewatch.errors import GatewatchError
from gatewatch.model.audit import CALL
from gatewatch.model.gate import RunningHook
from gatewatch.model.process import Process
from gatewatch.model.setup import Setup
from gatewatch.store import audit
from gatewatch.store.database import connect
from tests.tui.harness import dashboard
from tests.tui.night import NOW, bypass, night, offered

CONFIRM = ("right", "enter")


async def test_cancel_has_the_focus_and_no_letter_confirms(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("b")
        assert all(text in ui.text() for text in ("Plan to bypass", "a change", "a session", "a warning"))
        await ui.press(*"yYb", "enter")
        await ui.until(lambda: "Plan to" not in ui.text())
    assert not applied


async def test_a_bypass_takes_its_terms_and_keeps_its_target_while_rows_move(paths, applied):
    snapshot = night()
    async with dashboard(paths, snapshot) as ui:
        await ui.press("b")
        await ui.push(replace(snapshot, sessions=snapshot.sessions[1:]))
        await ui.press("tab", *"30s", "tab", "space", "tab", "tab", *"why not q", "enter", "enter")
        await ui.sees("Pending")
    assert applied == [Bypass([("checkout-0000", "Stop:review.sh")], 30, True, "why not q")]


async def test_a_wrong_duration_cannot_be_confirmed(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("b")
        await ui.press("tab", *"soon", "enter", "enter")
        await ui.sees("'soon' is not a duration")
    assert not applied


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("e", EndTurn("checkout-0000", "")),
        ("i", Interrupt("checkout-0000")),
        ("K enter", KillHook("checkout-0000", 77)),
        ("K j enter", Kill("checkout-0000")),
        ("u", Revoke(["g1"])),
        ("n h i enter enter", Note("checkout-0000", "hi", None)),
        (
            "N a enter b enter c enter",
            Note("checkout-0000", "What is blocked: a\nWhy: b\nWhat to do instead: c", "Stop:review.sh"),
        ),
        ("enter j b", Bypass([("checkout-0000", "PreToolUse:lint.sh")], 600, False, "")),
        ("2 b j enter", Bypass([("seed-0000", "PreToolUse:supervisor.sh")], 600, False, "")),
        ("B", Bypass(night().incidents[0].gates, 600, False, "")),
    ],
)
async def test_each_action_waits_for_its_dialog(paths, applied, keys, expected):
    snapshot = night()
    snapshot.sessions[0].gates[0].running = [RunningHook(NOW - 90, 77)]
    offered(snapshot.sessions[0])
    async with dashboard(paths, snapshot) as ui:
        await ui.press(*keys.split())
        await ui.sees("Plan to")
        assert not applied and ui.app.focused.id == "cancel"
        await ui.press(*CONFIRM)
        await ui.until(lambda: applied)
    assert applied == [expected]


async def test_a_gate_that_is_open_again_after_its_grant_can_be_shut_from_the_screen(paths, applied):
    async with dashboard(paths, replace(night(), grants=[], reopened=[bypass(id="ended")])) as ui:
        await ui.press("u")
        await ui.sees("Plan to revoke")
        await ui.press(*CONFIRM)
        await ui.until(lambda: applied)
    assert applied == [Revoke(["ended"])]


async def test_a_refusal_and_a_failure_show_their_cause(paths, plan_as):
    def refuse(*_):
        raise GatewatchError("the hook is managed policy")

    async with dashboard(paths, night()) as ui:
        plan_as(refuse)
        await ui.press("b")
        await ui.sees("the hook is managed policy")
        await ui.press("escape")
        plan_as(lambda *_: Plan("restart", "Restart it", ["a change"], [], refuse))
        await ui.press("i")
        await ui.sees("a change")
        await ui.press(*CONFIRM)
        await ui.sees("It failed.")
        await ui.press("escape", "5")
        assert "failed" in ui.line("▶") and "managed policy" in ui.text()


async def test_a_pending_grant_ends_in_a_verdict_even_once_it_has_closed(paths):
    pending = replace(night(), grants=[bypass(result="pending"), bypass(id="g2", result="pending")])
    with closing(connect(paths.database)) as db:
        audit.record(db, "bypass", result="applied", target="once.sh", grant="g2")
    async with dashboard(paths, pending) as ui:
        assert "pending" in ui.text()
        await ui.push(replace(pending, grants=[bypass(result="no effect", cause="a veto"), pending.grants[1]]))
        await ui.sees("bypass lint.sh in web · theme: a veto")
        await ui.push(replace(pending, time=NOW + 2, grants=[]))
        await ui.sees("bypass once.sh")


@pytest.mark.parametrize("closes", [False, True])
async def test_no_effect_is_corrected_once_the_call_has_got_through(paths, closes):
    with closing(connect(paths.database)) as db:
        audit.record(db, "bypass", result="applied", target="lint.sh", grant="g1")
    async with dashboard(paths, replace(night(), grants=[bypass(result="pending")])) as ui:
        for seconds in (0, 5):
            await ui.push(replace(night(), time=NOW + seconds, grants=[bypass(result="no effect", cause="a veto")]))
        assert "No effect: " in ui.text()
        await ui.push(replace(night(), time=NOW + 10, grants=[] if closes else [bypass()]))
        await ui.sees("Applied: bypass lint.sh")
        assert "No effect: " not in ui.text()


async def test_the_audit_view_pages_and_filters_by_title(paths):
    with closing(connect(paths.database)) as db:
        audit.record(db, "bypass", result="applied", session="checkout-0000", target="oldest.sh", time=1)
        for number in range(400):
            audit.record(db, CALL, result="passed", session="seed-0000", time=2 + number)
    async with dashboard(paths, night()) as ui:
        await ui.press("5")
        assert "300+" in ui.text()
        await ui.press("G")
        await ui.sees("Audit · 401")
        await ui.press("/", *"shop", "enter")
        assert "oldest.sh" in ui.line("▶")


@pytest.mark.slow
async def test_read_only_offers_no_action(paths, applied):
    async with dashboard(paths, night(), size=(160, 48), read_only=True) as ui:
        assert "read-only" in ui.text() and "restart" not in ui.text() and "b bypass" not in ui.text()
        for key in "benNaiKuBR2bN4Rde":
            await ui.press(key)
            assert ui.app.screen is ui.app.main, key
        await ui.press("?")
        assert "Bypass" not in ui.text()
        await ui.press("escape", "1", "ctrl+p")
        await ui.sees("Show Gates")
        assert "Bypass" not in ui.text()


@pytest.mark.slow(but_one_in=4)
@pytest.mark.parametrize(
    ("changes", "key", "hint", "reason"),
    [
        ({"agent": "codex"}, "e", "end turn", "the shim does not reach codex sessions"),
        ({"agent": "codex"}, "b", "bypass", "their hooks are never edited"),
        ({"process": Process(4121, 1.0)}, "i", "interrupt", "in no known tmux pane"),
        (
            {"setup": Setup((replace(night().sessions[0].gates[0].definition, scope="managed"),))},
            "b",
            "bypass",
            "managed",
        ),
    ],
)
async def test_what_is_not_offered_has_no_hint_and_its_key_and_the_menu_say_why(
    paths, applied, changes, key, hint, reason
):
    snapshot = night()
    snapshot.sessions[0] = offered(replace(snapshot.sessions[0], **changes))
    async with dashboard(paths, snapshot, size=(160, 48)) as ui:
        assert f"{key} {hint}" not in ui.line("q quit")
        await ui.press(key)
        (message,) = ui.app.messages.current
        assert reason in message.text and ui.app.screen is ui.app.main
        await ui.press("ctrl+p", *reason, "enter")
        assert ui.app.screen is ui.app.main
    assert not applied


async def test_an_incident_is_bypassed_only_where_it_can_be(paths, applied):
    snapshot = night()
    codex = snapshot.sessions[1]
    snapshot.sessions[1] = offered(replace(codex, agent="codex", gates=[replace(codex.gates[0])]))
    async with dashboard(paths, snapshot) as ui:
        await ui.press("B")
        await ui.press(*CONFIRM)
        await ui.until(lambda: applied)
    assert applied == [Bypass([("seed-0000", "PreToolUse:supervisor.sh")])]
