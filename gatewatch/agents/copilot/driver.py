"""Copilot CLI has no shell prefix, and a running session keeps the hooks that it loaded."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.collectors.base import Collector
from gatewatch.collectors.copilot.collector import CopilotCollector
from gatewatch.collectors.copilot.event_log import EventLogFormat
from gatewatch.control.driver import Driver
from gatewatch.control.plan import Context
from gatewatch.events import Refused, ToolCall
from gatewatch.model.checks import Check
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

if TYPE_CHECKING:
    from gatewatch.control.hook_verdict import HookVerdict


class CopilotDriver(Driver):
    formats = (EventLogFormat(),)
    replayable_forms = ("shell", "exec")
    replayable_events = ("PreToolUse", "PostToolUse", "Stop", "SubagentStop", "UserPromptSubmit")
    why_unedited = "a running session would not notice an edit of its hooks"

    def collector(self, folder: Path) -> Collector:
        return CopilotCollector(folder)

    def checks(self, context: Context, project: str) -> Iterator[Check]:
        """Copilot reads Claude Code's project settings too, which concerns nobody who does not use it."""
        for collector in self.collectors():
            if os.path.isdir(collector.config_dir):
                from gatewatch.agents.copilot.checks import copilot_checks

                yield from copilot_checks(context, collector, project)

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
