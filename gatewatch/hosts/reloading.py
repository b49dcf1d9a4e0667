"""Puts a changed config file into force, but for the powers that an agent was seen to write into it."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.config.changes import Power, describe, gained, powers, without
from gatewatch.config.live import InForce, LiveConfig, is_special
from gatewatch.control.guard import writing_agent
from gatewatch.control.plan import Context
from gatewatch.errors import ConfigError, GatewatchError
from gatewatch.masking import safe
from gatewatch.model.session import short_id
from gatewatch.model.snapshot import Notice
from gatewatch.paths import Paths
from gatewatch.store import audit

_STANDARD_INPUT = Path("-")


class Reloader:
    def __init__(self, live: LiveConfig) -> None:
        self._live = live
        self._held: list[tuple[Power, str]] = []
        """Each with the agent's session. They stay held through later edits, which may not have noticed them."""
        self.notices: list[Notice] = []
        """Of what is in the file and needs a restart."""

    def reload(self, context: Context) -> bool:
        """Whether another config is now in force."""
        live, notices = self._live, list[Notice]()
        try:
            if is_special(context.paths.config_file):
                raise ConfigError("it is no longer a regular file")
            paths, config = live.load()
            if live.has_moved():  # It was read while it was being written.
                live.version = None
                return False
            paths, config = self._same_input(paths, notices), self._vetted(context, config, notices)
            if changed := (paths, config) != live.current[:2]:
                for check in live.checks:
                    check(paths, config)
        except GatewatchError as error:
            cause = safe(str(error).removeprefix(f"{context.paths.config_file}: "), 1000)
            live.problem = f"Config not reloaded: {cause}. The last good {context.paths.config_file} stays in force."
            return False
        self.notices = notices
        if changed:
            news, acts = describe(live.current.config, config)
            own = live.written is not None and live.written == live.version
            if acts or not own:
                self._audit(context, "config file", "applied", f"It {news}.")
            live.current = InForce(paths, config, f"The config is reloaded. It {news}.", acts, own)
        live.problem = ""
        return changed

    def _same_input(self, paths: Paths, notices: list[Notice]) -> Paths:
        piped = _STANDARD_INPUT in self._live.current.paths.stream_logs
        if piped == (_STANDARD_INPUT in paths.stream_logs):
            return paths
        notices.append(Notice('`sources.stream_logs`: a change of "-", standard input, needs a restart.'))
        files = tuple(log for log in paths.stream_logs if log != _STANDARD_INPUT)
        return replace(paths, stream_logs=files + (_STANDARD_INPUT,) * piped)

    def _vetted(self, context: Context, config: Config, notices: list[Notice]) -> Config:
        old, present = context.config, powers(config)
        self._held = [(power, agent) for power, agent in self._held if power in present]
        held = [power for power, _ in self._held]
        new = [power for power in gained(old, config) if power not in held]
        if new and (agent := writing_agent(context, context.paths.config_file)):
            self._held += [(power, short_id(agent)) for power in new]
            detail = f"held back until a restart: {', '.join(name for name, _ in new)}"
            self._audit(context, f"agent {short_id(agent)} (inferred)", "refused", detail, agent)
        if not self._held:
            return config
        names = ", ".join(name for (name, _), _ in self._held)
        agents = ", ".join(dict.fromkeys(agent for _, agent in self._held))
        text = (
            f"A tool call of agent {agents} named the config as it changed, so this is not in force: {names}. "
            f"If you want it, read {context.paths.config_file} and restart gatewatch"
        )
        try:
            config = without(config, [power for power, _ in self._held], old)
        except ValueError:
            raise ConfigError(text) from None
        notices.append(Notice(safe(f"{text}.", 1000), "alarm"))
        return config

    def _audit(self, context: Context, actor: str, result: str, detail: str, session: str = "") -> None:
        """One row, however many gatewatch processes see the same edit."""
        edit = f"config {result} {self._live.version or context.snapshot.time}"
        with suppress(sqlite3.Error):
            audit.record(
                context.db, "config-reload", result=result, actor=actor, session=session, detail=detail,
                target=str(context.paths.config_file), once_key=edit,
            )  # fmt: skip
