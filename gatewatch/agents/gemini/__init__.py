"""Gemini CLI."""

from typing import TYPE_CHECKING

from gatewatch.agents.agent import Agent

if TYPE_CHECKING:
    from gatewatch.control.driver import Driver


def _driver() -> "type[Driver]":
    from gatewatch.agents.gemini.driver import GeminiDriver

    return GeminiDriver


GEMINI = Agent(
    "gemini-cli",
    "Gemini CLI",
    "--gemini-dir",
    "GEMINI_CLI_HOME",
    ".gemini",
    session_env=("GEMINI_SESSION_ID",),  # Only its hooks get that.
    open=_driver,
    shell_env="GEMINI_CLI",
    dir_env_is_home=True,
    mark="projects.json",
)
