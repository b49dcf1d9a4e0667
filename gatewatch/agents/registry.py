"""The clients that gatewatch knows. Any layer may ask here, and none names a client itself."""

from typing import TYPE_CHECKING

from gatewatch.agents.claude import CLAUDE
from gatewatch.agents.codex import CODEX
from gatewatch.agents.copilot import COPILOT
from gatewatch.agents.gemini import GEMINI

if TYPE_CHECKING:
    from gatewatch.config import Config
    from gatewatch.control.driver import Driver
    from gatewatch.model.session import Session
    from gatewatch.paths import Paths

AGENTS = [CLAUDE, CODEX, COPILOT, GEMINI]


def drivers(paths: "Paths", config: "Config") -> "list[Driver]":
    return [agent.open()(agent, paths, config) for agent in AGENTS]


def driver_of(paths: "Paths", config: "Config", session: "Session") -> "Driver":
    return driver_among(drivers(paths, config), session)


def driver_among(known: "list[Driver]", session: "Session") -> "Driver":
    """A session from a collector that a program has added goes by whether the shim reaches it."""
    alike = (driver for driver in known if driver.has_shim == session.shim_reaches)
    return next((driver for driver in known if driver.agent.name == session.agent), None) or next(alike)


def titles() -> str:
    return _one_of([agent.title for agent in AGENTS])


def folder_flags() -> str:
    return _one_of([agent.dir_flag for agent in AGENTS])


def _one_of(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
