"""GitHub Copilot CLI."""

from typing import TYPE_CHECKING

from gatewatch.agents.agent import Agent

if TYPE_CHECKING:
    from gatewatch.control.driver import Driver


def _driver() -> "type[Driver]":
    from gatewatch.agents.copilot.driver import CopilotDriver

    return CopilotDriver


# Its tools are given the session's id, and its hooks are not.
COPILOT = Agent(
    "copilot-cli", "Copilot CLI", "--copilot-dir", "COPILOT_HOME", ".copilot", ("COPILOT_AGENT_SESSION_ID",), _driver,
    shell_env="COPILOT_CLI",
)  # fmt: skip
