"""Works out which version of each cached plugin a session runs. It keeps the one that it began on, even if deleted."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.detect.attribution import HookIndex, definitions_named, is_called
from gatewatch.model.setup import PLUGIN_ROOT, CachedPlugin, HookDef, Setup, fill_folders


class Sighting(NamedTuple):
    """A hook, as a transcript or a log names it."""

    time: float
    event: str
    name: str
    clue: str = ""
    """Text that may hold its plugin's folder: that folder as a log gives it, or the message of a crash."""


class SessionHooks:
    def __init__(self, setup: Setup, project: str, sightings: Iterable[Sighting], since: float) -> None:
        """`since` is when the client started, or else the session."""
        self._setup, self._project = setup, project
        self._configured = HookIndex(setup.hooks)
        seen: dict[str, list[tuple[float, HookDef]]] = {}
        self._by_name: dict[tuple[str, str, str], HookDef] = {}
        for sighting in sorted(sightings) if setup.plugins else ():
            if hook := self._trace(sighting):
                seen.setdefault(hook.plugin_versions, []).append((sighting.time, hook))
                self._by_name[sighting.event, sighting.name, sighting.clue] = hook
        running = {versions: found[-1][1].plugin_root for versions, found in seen.items() if found[-1][0] >= since}
        hooks, doubtful = [hook for hook in setup.hooks if hook.plugin_versions not in running], list[HookDef]()
        self.complete = True
        """False if the session runs a version whose hooks can no longer be read."""
        for plugin in setup.plugins:
            if root := running.get(plugin.versions):
                hooks += self._version(plugin, root, [hook for _, hook in seen[plugin.versions]])
            elif plugin.updated > since:
                doubtful += plugin.earlier_hooks
        self.loaded = hooks
        self.possible = [*doubtful, *hooks]
        """With those of versions that it may run instead."""
        self.index = HookIndex(self.possible)

    def traced(self, sighting: Sighting) -> HookDef | None:
        """The cached plugin's hook that this is, in the version that the session runs if that has it too."""
        if hook := self._by_name.get((sighting.event, sighting.name, sighting.clue)):
            same = (other for other in self.loaded if (other.event, other.identity) == (hook.event, hook.identity))
            return next(same, hook)
        return None

    def _trace(self, sighting: Sighting) -> HookDef | None:
        _, event, name, clue = sighting
        named = self._configured.named(event, name)
        if named and not any(hook.plugin_versions for hook in named) and "CLAUDE_PLUGIN_ROOT" not in name:
            return None  # A hook from elsewhere may well spell out a plugin's folder.
        for text in (name, clue):
            for plugin in self._setup.plugins:
                if found := re.search(re.escape(plugin.versions) + r"""/[^/\s"':;]+""", text):
                    return self._hook_in(plugin, found[0], sighting, sure=text is name or found[0] == clue)
        if named:
            return None
        # With no folder to go by, a command that only an earlier version has tells which runs.
        earlier = [hook for plugin in self._setup.plugins for hook in plugin.earlier_hooks]
        named = definitions_named(earlier, event, name)
        return named[0] if len(named) == 1 else None

    def _hook_in(self, plugin: CachedPlugin, root: str, sighting: Sighting, sure: bool) -> HookDef | None:
        line = sighting.name.replace(root, PLUGIN_ROOT)
        known = [hook for hook in self._of(plugin) if hook.event == sighting.event]
        known = [hook for hook in known if is_called(hook, line) or is_called(hook, sighting.name)]
        own = [hook for hook in known if hook.plugin_root == root]
        if len({hook.command for hook in own or known}) > 1:
            return None
        if known:
            return own[-1] if own else self._moved(known[-1], root)
        # Any hook can crash on a plugin's file, so that alone does not make it the plugin's.
        if not (sure or "CLAUDE_PLUGIN_ROOT" in line):
            return None
        lost = HookDef(sighting.event, line, line, f"{root}/hooks/hooks.json", plugin.scope, plugin=plugin.name)
        return self._moved(replace(lost, plugin_root=root, plugin_versions=plugin.versions), root)

    def _of(self, plugin: CachedPlugin) -> Iterator[HookDef]:
        yield from plugin.earlier_hooks
        yield from (hook for hook in self._setup.hooks if hook.plugin_versions == plugin.versions)

    def _version(self, plugin: CachedPlugin, root: str, seen: list[HookDef]) -> list[HookDef]:
        hooks = [hook for hook in self._of(plugin) if hook.plugin_root == root]
        if root != plugin.root:
            self.complete = self.complete and bool(hooks)
            hooks += [self._moved(hook, root) for hook in self._of(plugin) if hook.only_while]
        listed = {(hook.event, hook.command) for hook in hooks}
        unlisted = {(hook.event, hook.command): hook for hook in seen if hook.plugin_root == root}
        return hooks + [hook for key, hook in unlisted.items() if key not in listed]

    def _moved(self, hook: HookDef, root: str) -> HookDef:
        old = hook.plugin_root
        resolved = fill_folders(hook.command, self._project, root)
        aliases = {resolved, hook.command.replace(PLUGIN_ROOT, root), *(a.replace(old, root) for a in hook.aliases)}
        return replace(
            hook,
            resolved=resolved,
            source=hook.source.replace(old, root),
            aliases=tuple(sorted(aliases - {hook.command})),
            plugin_root=root,
        )
