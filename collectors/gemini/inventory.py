"""The hooks that a Gemini CLI session runs under, each with the very line that Bash is given."""

import os
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.collectors.gemini import command_lines
from gatewatch.collectors.gemini.files import store_for
from gatewatch.collectors.gemini.hook_words import CLIENTS_NAMES, GATE_EVENTS
from gatewatch.collectors.gemini.settings import Files
from gatewatch.collectors.gemini.sources import Launch, Source, Sources
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.wrapping import see_through, variant_of
from gatewatch.hook_events import is_per_tool
from gatewatch.model.setup import HookDef, Setup
from gatewatch.system.file_view import OURS, FileView
from gatewatch.text import encodable

DEFAULT_TIMEOUT = 60.0
_EVENTS = (
    *GATE_EVENTS, "SessionStart", "SessionEnd", "Notification", "PreCompress", "BeforeModel", "AfterModel",
    "BeforeToolSelection",
)  # fmt: skip
_NO_EVENTS = ("enabled", "disabled", "notifications")
_RECHECK_SECONDS, _MOST_CACHED = 1.5, 1024
_CLOCK_SLACK = 2.0


class _Cached(NamedTuple):
    reading: "Reading"
    setup: Setup
    checked: float


class Inventory:
    def __init__(self, home: str, view: FileView = OURS) -> None:
        self._home, self._view = home, view
        self._cached: dict[tuple[str, str, float | None], _Cached] = {}

    def setup(self, project: str, session: str = "", launch: Launch | None = None) -> Setup:
        key, now = (project, session, launch and launch.started), time.monotonic()
        known = self._cached.get(key)
        if known and now - known.checked >= _RECHECK_SECONDS:
            known = None if known.reading.files.have_changed() else known._replace(checked=now)
        if known is None:
            if len(self._cached) > _MOST_CACHED:
                self._cached.clear()
            reading = Reading(self._home, project, session, launch, self._view)
            known = _Cached(reading, reading.setup(), now)
        self._cached[key] = known
        return known.setup


class Reading:
    """One pass over the sources. Without a `launch`, it is for a client that is started from here."""

    def __init__(self, home: str, project: str, session: str, launch: Launch | None, view: FileView = OURS) -> None:
        self.files, self._project = Files(view), project
        self._launch = launch or Launch({**os.environ, "PWD": project} if view.is_ours else {})
        self._sources = Sources(self.files, home, project, self._launch)
        self.variables = command_lines.session_variables(project, self._plans(home, session), session)
        listed = (each for each in self._sources.values("hooksConfig", "disabled") if isinstance(each, list))
        self._disabled = {self._loaded(str(name)) for names in listed for name in names}
        self._problems: list[str] = []
        self.own_env: dict[HookDef, dict[str, str]] = {}
        """The `env` of each hook's entry, once `setup` has run."""

    def setup(self) -> Setup:
        sources = [*self._sources.settings, *self._sources.extensions]
        hooks = tuple(hook for source in sources for hook in self._hooks(source))
        files = tuple(encodable(source.file.path) for source in self._sources.settings)
        problems, joint = tuple(map(encodable, self._problems)), tuple(GATE_EVENTS.values())
        return Setup(hooks, files=files, problems=problems, user_hooks_off=self._all_off(), joint_events=joint)

    def _plans(self, home: str, session: str) -> str:
        if chosen := self._sources.values("general", "plan", "directory"):
            return os.path.normpath(os.path.join(self._project, self._loaded(str(chosen[-1]))))
        store = session and store_for(self.files.view.locate(home), self._project)
        return store and f"{home}/tmp/{os.path.basename(store)}/{session}/plans"

    def _loaded(self, text: str, source: Source | None = None) -> str:
        if source and source.extension:
            return command_lines.with_extension_paths(text, source.root, self._project)
        return command_lines.with_environment(text, self._launch.env)

    def _all_off(self, source: Source | None = None) -> str:
        if self._sources.is_off("hooksConfig", "enabled"):
            return "`hooksConfig.enabled` is false in Gemini CLI's settings"
        return "" if self._sources.trusted or (source and source.extension) else self._sources.why_untrusted

    def _hooks(self, source: Source) -> Iterator[HookDef]:
        file, table = source.file, table_of(source.file.content.get("hooks"))
        if file.problem:
            effect = "runs no hook from" if source.extension else "does not start while it cannot read"
            self._problems.append(f"Gemini CLI {effect} {file.path}: {file.problem}")
        if table and (started := self._launch.started) and file.changed > started + _CLOCK_SLACK:
            self._problems.append(f"{file.path} changed after a live Gemini CLI loaded it; it may run the old hooks")
        for event, groups in ((event, groups) for event, groups in table.items() if event not in _NO_EVENTS):
            for group_index, group in enumerate(map(table_of, groups if isinstance(groups, list) else [groups])):
                if not (isinstance(groups, list) and isinstance(entries := group.get("hooks"), list)):
                    self._problems.append(
                        f"Gemini CLI drops an entry under {event} in {file.path}; it takes a list of objects that "
                        "each have a list `hooks`"
                    )
                    continue
                for index, entry in enumerate(map(table_of, entries)):
                    yield self._definition(source, event, text_field(group, "matcher"), entry, (group_index, index))

    def _definition(self, source: Source, event: str, matcher: str, entry: Record, at: tuple[int, int]) -> HookDef:
        command, timeout = text_field(entry, "command"), entry.get("timeout")
        loaded, name = self._loaded(command, source), self._loaded(text_field(entry, "name"), source)
        known_as, ours = name or loaded, GATE_EVENTS.get(event, event)
        # Any value but a path may be a secret.
        folders = {name: value for name, value in self._launch.env.items() if value.startswith("/")}
        shown = loaded if source.extension else command_lines.with_environment(command, folders, defaults=False)
        resolved, line = (encodable(command_lines.line_for_bash(each, self.variables)) for each in (shown, loaded))
        hook = see_through(
            HookDef(
                event=ours,
                command=command,
                resolved=resolved,
                filled=line * (line != resolved),
                source=encodable(source.file.path),
                scope=source.scope,
                matcher=_matcher(self._loaded(matcher, source).strip()) if is_per_tool(ours) else "",
                aliases=(encodable(known_as),),
                plugin=source.extension,
                plugin_root=encodable(source.root),
                timeout=timeout / 1000 if isinstance(timeout, int | float) and timeout > 0 else DEFAULT_TIMEOUT,
                position=at,
                folders=self._folders(source),
                variant=variant_of(sorted(table_of(entry.get("env")).items())),
                skipped=encodable(source.skipped or self._all_off(source) or self._dropped(event, entry, known_as)),
            )
        )
        given = table_of(entry.get("env"))
        self.own_env[hook] = {variable: self._loaded(str(value), source) for variable, value in given.items()}
        return hook

    def _folders(self, source: Source) -> tuple[tuple[str, str], ...]:
        folders = dict.fromkeys(("GEMINI_PROJECT_DIR", "GEMINI_CWD", "PWD"), self._project)
        if source.extension:
            folders |= {"extensionPath": encodable(source.root), "workspacePath": self._project, "/": "/"}
        return tuple((name, folder) for name, folder in folders.items() if folder)

    def _dropped(self, event: str, entry: Record, known_as: str) -> str:
        if event not in _EVENTS:
            return f"Gemini CLI has no event {event}" + (
                f"; use {CLIENTS_NAMES[event]}" if event in CLIENTS_NAMES else ""
            )
        if entry.get("type") not in ("command", "plugin") or not text_field(entry, "command"):
            return 'Gemini CLI needs `"type": "command"` and a `command`'
        return "`hooksConfig.disabled` lists it" if known_as in self._disabled else ""


def _matcher(written: str) -> str:
    """To the client even plain names are a pattern, so `shell` fits `run_shell_command`."""
    return f"({written})" if re.fullmatch(r"[\w\-|, ]+", written) else written
