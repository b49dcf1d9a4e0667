"""The hooks that a Codex session runs under: what its run ids mean, and which hooks it skips.

If a file of hooks has changed since a live session loaded it, the run ids from that file on stay unlabelled. A finished
session is labelled from the files as they are now. Whether an `mcp_tool` hook has changed since it was trusted cannot
be told.
"""

import os
import re
from collections.abc import Iterator

from gatewatch.collectors.codex.calls import PATCH
from gatewatch.collectors.codex.config_files import ConfigFiles, table
from gatewatch.collectors.codex.flags import Flags, read_flags
from gatewatch.collectors.codex.hook_table import Entry, read_entries
from gatewatch.collectors.codex.sources import Source, Sources
from gatewatch.collectors.wrapping import see_through
from gatewatch.detect.attribution import matches
from gatewatch.hook_events import is_per_tool
from gatewatch.model.setup import HookDef, Setup
from gatewatch.system.file_view import OURS, FileView

_REVIEW = "review it with /hooks in Codex"
_SOMEBODYS_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root(?=/|\Z)")
_MOST_CACHED = 1024


class Inventory:
    def __init__(self, home: str, system: str, view: FileView = OURS) -> None:
        self._home, self._system = home, system
        self._files = ConfigFiles(view)
        self._setups: dict[tuple[str, tuple[str, ...], float | None, str], Setup] = {}

    def setup(
        self, project: str, arguments: tuple[str, ...] = (), loaded: float | None = None, called: str = ""
    ) -> Setup:
        """`loaded` is when a live session read its hooks. It keeps those, whatever happens on disk.

        `called` is the folder's path in the session's container.
        """
        if self._files.forget_if_changed() or len(self._setups) > _MOST_CACHED:
            self._setups.clear()
        key = (project, arguments, loaded, called)
        if key not in self._setups:
            flags = read_flags(arguments)
            sources = Sources(self._files, self._home, self._system, project, flags)
            self._setups[key] = _Reading(sources, flags, self._home_names(project, called), loaded).setup()
        return self._setups[key]

    def _home_names(self, project: str, called: str) -> list[str]:
        """What Codex may have called its folder. Sessions copied from another machine knew it as `~/.codex`."""
        if called:
            return list(dict.fromkeys((self._home, called)))
        names = [self._home, os.path.realpath(self._home)]
        owner = _SOMEBODYS_HOME.match(project)
        if owner and not os.path.exists(project) and not os.path.exists(f"{owner[0]}/.codex"):
            names.append(f"{owner[0]}/.codex")
        return list(dict.fromkeys(names))


class _Reading:
    """One pass over the sources. Codex numbers hooks across all of them, so each depends on those before it."""

    def __init__(self, sources: Sources, flags: Flags, home_names: list[str], loaded: float | None) -> None:
        self._sources, self._flags, self._home_names, self._loaded = sources, flags, home_names, loaded
        self._problems: list[str] = []
        self._unseen: list[str] = []
        self._number = 0
        self._settled = True

    def setup(self) -> Setup:
        hooks = tuple(hook for source in self._sources.all for hook in self._hooks(source))
        files = dict.fromkeys(source.file.path for source in self._sources.all if source.scope != "flag")
        return Setup(
            hooks, files=tuple(files), problems=tuple(dict.fromkeys(self._problems)), unseen=tuple(self._unseen)
        )

    def _hooks(self, source: Source) -> Iterator[HookDef]:
        entries = self._entries(source)
        left_out = source.left_out
        if self._sources.managed_only and source.scope != "managed":
            left_out = "the machine's policy allows only managed hooks"
        if not left_out:
            self._check_settled(source, entries)
        for entry in entries:
            if dropped := left_out or entry.dropped():
                yield _definition(source, entry, (), dropped)
                continue
            run = f"{entry.event_name('-')}:{self._number}"
            self._number += 1
            aliases = tuple(f"{run}:{name}" for name in self._names(source)) if self._settled else ()
            yield _definition(source, entry, aliases, self._skipped(source, entry))

    def _entries(self, source: Source) -> list[Entry]:
        if source.file.problem:
            self._problems.append(source.file.problem)
        try:
            return read_entries(source.file)
        except ValueError as error:
            self._problems.append(f"Codex runs no hook from {source.file.path}: {error}")
            return []

    def _check_settled(self, source: Source, entries: list[Entry]) -> None:
        file = source.file
        # Codex itself rewrites `config.toml` often, which matters only if hooks are defined there.
        holds_hooks = entries or file.path.endswith(".json")
        if holds_hooks and self._loaded is not None and file.changed > self._loaded:
            self._problems.append(f"{file.path} changed after a live Codex session loaded it; it may run the old hooks")
            self._unseen.append(f"{file.path} as it was when the session loaded it")
            self._settled = False
        if file.problem and not (
            file.path.endswith(".json") and os.access(self._sources.view.locate(file.path), os.R_OK)
        ):
            self._settled = False

    def _names(self, source: Source) -> list[str]:
        path, home = source.file.path, self._home_names[0]
        return [name + path[len(home) :] for name in self._home_names] if path.startswith(f"{home}/") else [path]

    def _skipped(self, source: Source, entry: Entry) -> str:
        settings = self._sources.settings
        if self._sources.hooks_off_in:
            return f"`features.hooks` is off in Codex; see {self._sources.hooks_off_in}"
        if is_per_tool(entry.event) and re.fullmatch(r"[\w ]+(?:,[\w ]+)+", entry.matcher or ""):
            return "Codex reads its matcher as a regular expression, which fits no tool; join the names with |"
        if source.scope == "managed":
            return ""
        prefixes = [source.trust_key] if source.trust_key else self._names(source)
        keys = (":".join((prefix, entry.event_name("_"), *map(str, entry.position))) for prefix in prefixes)
        states = [state for key in keys if (state := table(settings, "hooks", "state", key))]
        if any(state.get("enabled") is False for state in states):
            return "it is disabled in Codex's config.toml"
        trusted = [state["trusted_hash"] for state in states if state.get("trusted_hash")]
        current = entry.trust_hash()
        if self._flags.trust_all or current in trusted or (trusted and current is None):
            return ""
        if trusted:
            return f"it was changed or moved after it was trusted; {_REVIEW}"
        return f"it is not trusted; {_REVIEW}"


def _definition(source: Source, entry: Entry, aliases: tuple[str, ...], skipped: str) -> HookDef:
    handler = entry.handler
    command = f"{handler.server}/{handler.tool}" if handler.type == "mcp_tool" else handler.command or handler.prompt
    resolved = command
    if source.plugin_root:
        resolved = re.sub(r"\$\{(?:CLAUDE_)?PLUGIN_ROOT\}", lambda _: source.plugin_root, command)
    hook = HookDef(
        event=entry.event,
        command=command,
        resolved=resolved,
        source=source.file.path,
        scope=source.scope,
        form="shell" if handler.type == "command" else handler.type,
        matcher=_matcher(entry.matcher or ""),
        aliases=aliases,
        plugin=source.plugin,
        plugin_root=source.plugin_root,
        timeout=entry.timeout(),
        background=handler.background,
        position=entry.position,
        skipped=skipped,
        fails_shut=handler.on_failure == "block",
    )
    return see_through(hook)


def _matcher(written: str) -> str:
    """Codex also offers `apply_patch` to a matcher as `Edit` and as `Write`."""
    by_alias = not matches(written, PATCH) and (matches(written, "Edit") or matches(written, "Write"))
    return f"{written}|{PATCH}" if by_alias else written
