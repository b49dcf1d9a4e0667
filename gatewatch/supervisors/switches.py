"""Finds off switches that were left set, outside any grant that would expire."""

import sqlite3
from contextlib import suppress
from typing import NamedTuple

from gatewatch.agents.registry import drivers
from gatewatch.config import Config
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup
from gatewatch.paths import Paths
from gatewatch.store import outages
from gatewatch.text import plural


class LeftOn(NamedTuple):
    source: str
    """A settings file, or `environment`."""
    agent: str
    session: Session | None
    removed: bool = False
    """The key has gone from the file, but the running client keeps its value."""


class Switches:
    def __init__(self, paths: Paths, whole: Config, config: SupervisorConfig, switch: tuple[str, str]) -> None:
        self._config, (self.variable, self._value) = config, switch
        self._managed_dir = paths.managed_dir
        self._collectors = [collector for driver in drivers(paths, whole) for collector in driver.collectors()]
        self._loaded: dict[tuple[int, float], str] = {}

    def left_on(self, db: sqlite3.Connection, sessions: list[Session], save: bool = True) -> list[LeftOn]:
        """`save` keeps which file each client took the switch from, for when that file no longer has it."""
        found = [
            LeftOn(source, each.agent, None)
            for each in self._collectors
            if (source := self._source(each.setup("", None)))
        ]
        loaded = {}
        for session in sessions:
            source = self._source(session.setup)
            if session.alive and session.process:
                client = (session.process.pid, session.process.started)
                loaded[client] = remembered = self._remember(db, client, session.setup, source, save)
                if remembered and not source:
                    found.append(LeftOn(remembered, session.agent, session, removed=True))
            if source and (session.alive or source.startswith("/")):
                found.append(LeftOn(source, session.agent, session if session.alive else None))
        self._loaded = loaded
        return found

    def _source(self, setup: Setup) -> str:
        """Where the switch is turned on, if it is."""
        if (found := setup.env.get(self.variable)) is None:
            return ""
        exact = "=" in self._config.disable_env
        on = found.value == self._value if exact else found.value.strip().lower() not in ("", "0", "false", "no", "off")
        return found.source if on else ""

    def _remember(
        self, db: sqlite3.Connection, client: tuple[int, float], setup: Setup, source: str, save: bool
    ) -> str:
        """The file from which this client took the switch, until a file gives it another value."""
        known = self._loaded.get(client, "")
        with suppress(sqlite3.Error):
            if client not in self._loaded:
                known = outages.loaded_switch(db, self.variable, *client)
            now = source if source.startswith("/") else ""
            found = setup.env.get(self.variable)
            if found and found.source != "environment" and now != known:
                known = now
                if save:
                    outages.save_loaded_switch(db, self.variable, *client, now)
        return known

    def warnings(self, found: list[LeftOn]) -> list[str]:
        places: dict[tuple[str, bool], list[str]] = {}
        for place in found:
            places.setdefault((place.source, place.removed), []).extend([place.session.title] if place.session else [])
        return [self._warning(source, removed, titles) for (source, removed), titles in places.items()]

    def _warning(self, source: str, removed: bool, titles: list[str]) -> str:
        who = titles[0] if len(titles) == 1 else plural(len(titles), "session")
        enable = f'`gatewatch supervisor enable {self._config.name}` sets it to ""'
        if source.startswith(f"{self._managed_dir}/"):
            return f"{self.variable} is set by managed policy, in {source}, and never expires."
        if removed:
            return f"{self.variable} was removed from {source}, but is still set in {who}. {enable}."
        if source.startswith("/"):
            return f"{self.variable} is set in {source} and never expires. Removing it will not unset it; {enable}."
        return (
            f"{self.variable} is set in the {source} of {who} and never expires. "
            'Start the client again without it, or set it to "" in a settings `env`.'
        )
