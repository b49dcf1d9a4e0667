"""Codex has no shell prefix, and skips a hook whose entry has been edited. So gatewatch edits none of its files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.agents.codex.dialect import DIALECT, turn_id
from gatewatch.collectors.base import Collector
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.events import Refused, ToolCall
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

if TYPE_CHECKING:
    from gatewatch.control.hook_verdict import HookVerdict


class CodexDriver(WrappingDriver):
    dialect = DIALECT
    formats = (RolloutFormat(),)
    replayable_forms = ("shell",)
    replayable_events = ("PreToolUse", "PostToolUse", "Stop", "SubagentStop")  # It does not record a refused prompt.

    def collector(self, folder: Path) -> Collector:
        return CodexCollector(folder)

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.agents.codex.replay import replay
        from gatewatch.collectors.codex.hook_input import hook_input

        given = hook_input(session, gate.subagent, refusal, call)
        return partial(replay, session, given) if given else None

    def this_turn(self, session: Session) -> str:
        return turn_id(session.files.get("", ""))

    def hook_environment(self, session: Session, hook: HookDef) -> dict[str, str]:
        from gatewatch.agents.codex.replay import hook_environment

        return hook_environment(session, hook)
