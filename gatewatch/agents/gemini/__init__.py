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
    session_env=(),  # Its tools get `GEMINI_CLI=1`, and no id.
    open=_driver,
    dir_env_is_home=True,
    mark="projects.json",
)
