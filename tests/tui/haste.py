"""Spares each dashboard under test two costs of Textual's: its sleeps, and the parsing of the same styles again."""

import asyncio
import time
from contextlib import contextmanager

import pytest
from textual.css.stylesheet import Stylesheet

_NEXT_FRAME = 0.02
_parse_rules, _parsed = Stylesheet._parse_rules, {}


async def loop_at_rest(*_, ahead=_NEXT_FRAME):
    """Until nothing is ready to run and no timer is about to fire. Textual guesses that from the use of the CPU."""
    loop, began = asyncio.get_running_loop(), time.thread_time()
    while time.thread_time() - began < 2:  # A screen that is never still has had its turn.
        await asyncio.sleep(0)
        if not loop._ready:
            soon = [timer.when() - loop.time() for timer in loop._scheduled if not timer.cancelled()]
            if min(soon, default=ahead) >= ahead:
                return
            await asyncio.sleep(min(soon))


def _parse_once(sheet, *arguments, **options):
    key = (arguments, *options.items(), *sheet._variables.items())
    if key not in _parsed:
        _parsed[key] = _parse_rules(sheet, *arguments, **options)
    return _parsed[key]


@contextmanager
def haste():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textual.app.wait_for_idle", loop_at_rest)
        patch.setattr("textual.pilot.wait_for_idle", loop_at_rest)
        patch.setattr(Stylesheet, "_parse_rules", _parse_once)
        yield
