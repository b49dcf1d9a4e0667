"""`t` and `E`, on a real host."""

from contextlib import closing, nullcontext

import psutil
import pytest

from gatewatch.config import Config
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import Look
from gatewatch.system.liveness import runs
from tests.support.trials import PICKY, json_deny
from tests.tui.harness import dashboard, key

CONFIRM = ("right", "enter")


def snapshot(paths):
    with closing(open_host(paths, Config())) as host:
        return host.ask(Look())


async def confirm_test(screen):
    await screen.press("t")
    await screen.sees("usual side effects")
    await screen.press(*CONFIRM)


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("keys", [(), ("enter",), ("2",)], ids=["the list", "an opened session", "the gates"])
async def test_a_gate_is_tested_edited_and_tested_again(shop, paths, monkeypatch, keys):
    monkeypatch.setenv("EDITOR", "perl -pi -e 's/exit 2/exit 0/'")
    shop.chat.run(command="ls")
    shop.locked_out(PICKY.replace("echo No", "echo '[/]No'"))
    async with dashboard(paths, snapshot(paths)) as screen:
        monkeypatch.setattr(screen.app, "suspend", nullcontext)
        await screen.press(*keys)
        await confirm_test(screen)
        await screen.sees("still refuses")
        assert all(words in screen.text() for words in ("BLOCK", "[/]No", "Passed before: ls", "PASS", "exit 2"))
        await screen.press("E")
        await confirm_test(screen)
        await screen.sees("now passes")
        await screen.press("escape")
        assert len(screen.app.screen_stack) == 1


async def test_the_hook_that_was_found_is_the_one_to_edit(shop, paths, monkeypatch):
    monkeypatch.setenv("EDITOR", f"echo > {shop.folder}/opened")
    shop.hooks("true", guard := shop.script(json_deny()))
    shop.refuse(None)
    async with dashboard(paths, snapshot(paths)) as screen:
        monkeypatch.setattr(screen.app, "suspend", nullcontext)
        await confirm_test(screen)
        await screen.sees("guard.sh gave that refusal")
        await screen.push(snapshot(paths))
        await screen.press("E")
    assert (shop.folder / "opened").read_text() == f"{guard}\n"


async def test_escape_ends_a_hook_that_hangs(shop, paths):
    shop.locked_out("echo $$ > pid.new; mv pid.new pid; exec sleep 600")
    async with dashboard(paths, snapshot(paths)) as screen:
        await screen.press("t")
        await screen.sees("usual side effects")
        screen.send(*map(key, CONFIRM))
        await screen.until((shop.folder / "pid").exists)
        await screen.sees("stop the hook")
        hook = psutil.Process(int((shop.folder / "pid").read_text()))
        await screen.press("escape")
        assert not runs(hook) and len(screen.app.screen_stack) == 1


@pytest.mark.parametrize("read_only", [False, True])
async def test_no_letter_and_no_bare_enter_runs_the_hook(shop, paths, read_only):
    shop.locked_out("touch ran")
    async with dashboard(paths, snapshot(paths), read_only=read_only) as screen:
        await screen.press("t", "t", "y", "enter")
    assert not (shop.folder / "ran").exists()
