"""The hooks that a Copilot session runs under, and those that it skips."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from gatewatch.collectors.copilot.config_files import ConfigFiles
from gatewatch.collectors.copilot.hook_table import Entry, read_entries, shown_matcher
from gatewatch.collectors.copilot.launch import Launch
from gatewatch.collectors.copilot.sources import UNTRUSTED, Source, Sources
from gatewatch.collectors.wrapping import see_through, variant_of
from gatewatch.model.setup import HookDef, Setup
from gatewatch.system.file_view import OURS, FileView

_RECHECK_SECONDS = 1.5
_MOST_CACHED = 1024
_JOINT = ("Stop", "SubagentStop", "PostToolUse", "UserPromptSubmit")
"""On PreToolUse, the first deny skips the other hooks."""
_PLUGIN_ROOT = re.compile(r"\$\{(?:CLAUDE_|COPILOT_)?PLUGIN_ROOT\}")


@dataclass
class _Cached:
    setup: Setup
    files: ConfigFiles | None
    """None if it is what a live session loaded, which it keeps whatever happens on disk."""
    checked: float


class Inventory:
    def __init__(self, home: str, system: str, view: FileView = OURS) -> None:
        self._home, self._system, self._view = home, system, view
        self._cached: dict[tuple[str, Launch, float, str], _Cached] = {}

    def setup(self, project: str, launch: Launch, loaded: float = 0.0, session: str = "") -> Setup:
        """A live `session` read its hooks at `loaded` or later."""
        key, now = (project, launch, loaded, session), time.monotonic()
        if known := self._cached.get(key):
            if not known.files or now - known.checked < _RECHECK_SECONDS:
                return known.setup
            known.checked = now
            if not known.files.have_changed():
                return known.setup
        if len(self._cached) > _MOST_CACHED:
            del self._cached[next(iter(self._cached))]
        files = ConfigFiles(self._view)
        setup = _Reading(Sources(files, self._home, self._system, project, launch), files, loaded).setup()
        self._cached[key] = _Cached(setup, None if loaded and not setup.unseen else files, now)
        return setup


class _Reading:
    def __init__(self, sources: Sources, files: ConfigFiles, loaded: float) -> None:
        self._sources, self._files, self._loaded = sources, files, loaded
        self._problems = [sources.state.problem]

    def setup(self) -> Setup:
        sources = self._sources
        hooks = tuple(hook for source in sources.all for hook in self._hooks(source))
        unseen = list(sources.unseen())
        if not self._loaded and any(hook.skipped == UNTRUSTED for hook in hooks):
            unseen.append("the project's hooks, if its folder was trusted for one session")
        if self._loaded:
            # The client itself rewrites the settings, which matters only if hooks are defined there.
            paths = [each.file.path for each in sources.all if not each.inline or "hooks" in each.file.content]
            changed = (
                path for path in (*paths, *sources.hook_folders) if (self._files.changed_at(path) or 0) > self._loaded
            )
            unseen += (f"{path} as it was when the session loaded it" for path in changed)
        files = dict.fromkeys(source.file.path for source in sources.all)
        problems = tuple(filter(None, self._problems))
        return Setup(hooks, files=tuple(files), problems=problems, unseen=tuple(unseen), joint_events=_JOINT)

    def _hooks(self, source: Source) -> Iterator[HookDef]:
        file, left_out = source.file, self._sources.left_out(source)
        entries, problem = [], file.problem
        try:
            if not source.inline and "hooks" in file.content and file.content.get("version", 1) != 1:
                raise ValueError("its `version` is not 1")
            entries = read_entries(file.content.get("hooks", {}))
        except ValueError as error:
            problem = f"Copilot CLI runs no hook from {file.path}: {error}"
        if not left_out:
            self._problems.append(problem)
        flawed = next((entry for entry in entries if source.inline and entry.event and entry.flaw), None)
        spoilt = f"Copilot CLI drops all hooks of a settings file for one bad entry ({flawed.flaw})" if flawed else ""
        for entry in entries:
            # A settings file is often Claude Code's too, and that client has more events.
            if entry.event or not source.inline:
                yield _definition(source, entry, self._sources.root, left_out or spoilt)


def _definition(source: Source, entry: Entry, root: str, left_out: str) -> HookDef:
    handler, (matcher, unmatched) = entry.handler, shown_matcher(entry)
    resolved = fill_plugin_root(handler.line, source.plugin_root)
    folder = os.path.normpath(handler.cwd)
    beside = os.path.dirname(source.file.path) * ("COPILOT_HOOK_DIR" in repr(handler))
    reasons = (
        left_out,
        "" if entry.event else f"Copilot CLI has no event {entry.written_event}",
        entry.flaw and f"Copilot CLI rejects it ({entry.flaw})",
        unmatched,
    )
    hook = HookDef(
        event=entry.event or entry.written_event,
        command=handler.line,
        resolved=resolved,
        source=source.file.path,
        scope=source.scope,
        form=handler.form,
        matcher=matcher,
        aliases=(resolved,) if resolved != handler.line else (),
        plugin=source.plugin,
        plugin_root=source.plugin_root,
        timeout=handler.seconds,
        position=entry.position,
        skipped=next(filter(None, reasons), ""),
        argv=(handler.exec, *handler.args) if handler.form == "exec" else (),
        fails_shut=entry.event == "PreToolUse" and handler.type == "command",
        written_event=entry.written_event,
        folders=_folders(source, handler.cwd, root),
        variant=variant_of(folder * (folder != "."), sorted(handler.env.items()), beside),
    )
    return see_through(hook)


def _folders(source: Source, cwd: str, root: str) -> tuple[tuple[str, str], ...]:
    """A hook runs in the repository's root, or in its plugin's, wherever the agent is."""
    folder = os.path.join(source.plugin_root or root, fill_plugin_root(cwd, source.plugin_root))
    folders = {
        "PWD": folder and os.path.normpath(folder),
        "COPILOT_HOOK_DIR": "" if source.inline else os.path.dirname(source.file.path),
        **dict.fromkeys(("COPILOT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), root),
        **dict.fromkeys(("PLUGIN_ROOT", "COPILOT_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), source.plugin_root),
    }
    return tuple((name, folder) for name, folder in folders.items() if folder)


def fill_plugin_root(text: str, root: str) -> str:
    return _PLUGIN_ROOT.sub(lambda found: root or found[0], text)
