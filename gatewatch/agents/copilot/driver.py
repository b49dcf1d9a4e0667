"""Copilot CLI has no shell prefix, and a running session keeps the hooks that it loaded."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.agents.copilot.dialect import DIALECT
from gatewatch.collectors.base import Collector
from gatewatch.collectors.copilot.collector import CopilotCollector
from gatewatch.collectors.copilot.event_log import EventLogFormat
from gatewatch.control.plan import Context
from gatewatch.control.shim.dialect import Ability
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.detect.ways_out import or_stop
from gatewatch.events import STOP_EVENTS, Refused, ToolCall
from gatewatch.model.checks import Check
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

if TYPE_CHECKING:
    from gatewatch.control.hook_verdict import HookVerdict


class CopilotDriver(WrappingDriver):
    dialect = DIALECT
    formats = (EventLogFormat(),)
    replayable_forms = ("shell", "exec")
    replayable_events = ("PreToolUse", "PostToolUse", "Stop", "SubagentStop", "UserPromptSubmit")

    def collector(self, folder: Path) -> Collector:
        return CopilotCollector(folder)

    def folder_checks(self, context: Context, project: str) -> Iterator[Check]:
        """Copilot reads Claude Code's project settings too, which concerns nobody who does not use it."""
        for collector in self.collectors():
            if os.path.isdir(collector.config_dir):
                from gatewatch.agents.copilot.checks import copilot_checks

                yield from copilot_checks(context, collector, project)

    def carriers(self, session: Session, *abilities: Ability) -> list[HookDef]:
        """Of the hooks at a stop, the client heeds the last that answers."""
        last = {hook.event: hook for hook in session.setup.hooks if hook.event in STOP_EVENTS and not hook.skipped}
        return [hook for hook in super().carriers(session, *abilities) if last.get(hook.event, hook) == hook]

    def turn_to_end(self, session: Session) -> str:
        return "blocked"

    def why_not_end_turn(self, session: Session) -> str:
        if not any(gate.event == "Stop" and gate.streak for gate in session.gates):
            return f"Copilot CLI's turn can be ended only at a stop that has been refused{or_stop(session)}"
        if not self.carriers(session, "ends"):
            return f"only the last Stop hook of {session.title} can end its turn, and the shim does not reach that one"
        return ""

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.agents.copilot.replay import replay
        from gatewatch.collectors.copilot.hook_input import hook_input

        given = hook_input(session, gate.subagent, refusal, call)
        return partial(replay, session, given) if given else None

    def hook_environment(self, session: Session, hook: HookDef) -> dict[str, str]:
        from gatewatch.agents.copilot.replay import hook_environment

        return hook_environment(session, hook)
