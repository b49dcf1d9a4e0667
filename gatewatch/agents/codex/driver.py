"""Codex has no shell prefix, and skips a hook whose entry has been edited. So only a bypass file opens its gates."""

import os
import pwd
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.collectors.base import Collector
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.collectors.codex.hook_input import hook_input
from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.control.driver import Driver
from gatewatch.events import Refused, ToolCall
from gatewatch.model.session import Gate, Session
from gatewatch.model.setup import HookDef

if TYPE_CHECKING:
    from gatewatch.control.hook_runner import HookVerdict


class CodexDriver(Driver):
    formats = (RolloutFormat(),)
    replayable_forms = ("shell",)
    why_unedited = "their hooks are never edited, since the client would then skip them silently"

    def collector(self, folder: Path) -> Collector:
        return CodexCollector(folder)

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.control.hook_runner import client_environment, run_hook

        if (given := hook_input(session, gate.subagent, refusal, call)) is None:
            return None
        shell = pwd.getpwuid(os.getuid()).pw_shell
        return lambda hook: run_hook(hook, [shell, "-c", hook.command], given, client_environment(session))
