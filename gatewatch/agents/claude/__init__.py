"""Claude Code."""

from typing import TYPE_CHECKING

from gatewatch.agents.agent import Agent

if TYPE_CHECKING:
    from gatewatch.control.driver import Driver


def _driver() -> "type[Driver]":
    from gatewatch.agents.claude.driver import ClaudeDriver

    return ClaudeDriver


CLAUDE = Agent(
    "claude-code", "Claude Code", "--claude-dir", "CLAUDE_CONFIG_DIR", ".claude", ("CLAUDE_CODE_SESSION_ID",), _driver,
    pid_env="CLAUDE_PID", stream_command="claude -p --output-format stream-json --verbose",
)  # fmt: skip
