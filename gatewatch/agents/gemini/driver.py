"""Gemini CLI has no shell prefix, and reads its hooks only at its start."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.agents.gemini.dialect import DIALECT, turn_mark
from gatewatch.collectors.base import Collector
from gatewatch.collectors.gemini.chat import ChatFormat
from gatewatch.collectors.gemini.collector import GeminiCollector
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.events import Refused, ToolCall
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

if TYPE_CHECKING:
    from gatewatch.control.hook_verdict import HookVerdict


class GeminiDriver(WrappingDriver):
    dialect = DIALECT
    formats = (ChatFormat(),)
    replayable_forms = ("shell",)
    replayable_events = ("PreToolUse", "Stop")  # It records neither a refused prompt nor a refused result.

    def collector(self, folder: Path) -> Collector:
        return GeminiCollector(folder)

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.agents.gemini.replay import replay
        from gatewatch.collectors.gemini.hook_input import hook_input

        given = hook_input(session, gate.subagent, refusal, call)
        return partial(replay, session, given) if given else None

    def this_turn(self, session: Session) -> str:
        return turn_mark(session.files.get("", ""))

    def hook_environment(self, session: Session, hook: HookDef) -> dict[str, str]:
        from gatewatch.agents.gemini.replay import hook_environment

        return hook_environment(session, hook)
