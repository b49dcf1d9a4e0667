"""Codex."""

from typing import TYPE_CHECKING

from gatewatch.agents.agent import Agent

if TYPE_CHECKING:
    from gatewatch.control.driver import Driver


def _driver() -> "type[Driver]":
    from gatewatch.agents.codex.driver import CodexDriver

    return CodexDriver


CODEX = Agent("codex", "Codex", "--codex-dir", "CODEX_HOME", ".codex", ("CODEX_THREAD_ID",), _driver)
