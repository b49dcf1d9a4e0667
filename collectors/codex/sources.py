"""The files that Codex takes hooks from, in the order in which it numbers them."""

import os
import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex.calls import as_text
from gatewatch.collectors.codex.config_files import ConfigFile, ConfigFiles, table
from gatewatch.collectors.codex.flags import Flags, merge
from gatewatch.model.setup import Scope
from gatewatch.system.file_view import FileView

_FLAGS_PATH = "/<session-flags>/config.toml"


class Source(NamedTuple):
    file: ConfigFile
    scope: Scope
    left_out: str = ""
    """Why Codex does not load it. Its hooks then take no numbers."""
    plugin: str = ""
    plugin_root: str = ""
    trust_key: str = ""
    """What its trust entries start with, where that is not its path."""


class Sources:
    """Those of one project under one command line."""

    def __init__(self, files: ConfigFiles, home: str, system: str, project: str, flags: Flags) -> None:
        self._files, self._home, self.view = files, home, files.view
        own = [] if flags.ignore_user_config else [files.read(f"{home}/config.toml")]
        own += [files.read(f"{home}/{flags.profile}.config.toml")] if flags.profile else []
        flagged = ConfigFile(_FLAGS_PATH, flags.config())
        machine = files.read(f"{system}/config.toml")
        self.settings: Record = reduce(merge, (file.content for file in (machine, *own, flagged)))
        requirements = files.read(f"{system}/requirements.toml")
        self.managed_only = requirements.content.get("allow_managed_hooks_only") is True
        self.all = [
            *(Source(file, "managed") for file in (requirements, files.read(f"{system}/hooks.json"), machine)),
            *(Source(file, "user") for file in (files.read(f"{home}/hooks.json"), *own)),
            *(self._of_project(Path(project)) if project else ()),
            Source(flagged, "flag"),
            Source(files.read(f"{system}/managed_config.toml"), "managed"),
            *self._of_plugins(),
        ]
        loaded = [source.file for source in self.all[1:] if not (source.left_out or source.plugin)]
        value, path = _switch([requirements]) or _switch(loaded) or (True, "")
        self.hooks_off_in = "" if value is not False else "its command line" if path == _FLAGS_PATH else path
        """The file that turns Codex's hooks feature off, if one does. What policy requires beats every other."""

    def _of_project(self, cwd: Path) -> Iterator[Source]:
        """One layer for each folder from the repository's root down to `cwd`."""
        above, view = [cwd, *cwd.parents], self.view
        root = next((folder for folder in above if os.path.exists(view.locate(str(folder / ".git")))), cwd)
        checkout = _main_checkout(root, view)
        for folder in reversed(above[: above.index(root) + 1]):
            layer = checkout / folder.relative_to(root) / ".codex"
            if _real(str(layer), view) == _real(self._home, view):
                continue
            levels = (table(self.settings, "projects", str(key)).get("trust_level") for key in (folder, root, checkout))
            trusted = next(filter(None, levels), None) == "trusted"
            left_out = "" if trusted else f"Codex does not trust the project {checkout}; open Codex there and trust it"
            for name in ("hooks.json", "config.toml"):
                yield Source(self._files.read(str(layer / name)), "project", left_out)

    def _of_plugins(self) -> Iterator[Source]:
        if table(self.settings, "features").get("plugins") is False:
            return
        for plugin in sorted(table(self.settings, "plugins")):
            name, _, marketplace = plugin.partition("@")
            folder = f"{self._home}/plugins/cache/{marketplace}/{name}"
            enabled = table(self.settings, "plugins", plugin).get("enabled", True)
            if enabled and (versions := self._files.listing(folder)):
                yield from self._of_plugin(plugin, f"{folder}/{max(versions, key=_version_order)}")

    def _of_plugin(self, plugin: str, root: str) -> Iterator[Source]:
        manifest = self._files.read(f"{root}/.codex-plugin/plugin.json")
        if not manifest.content:
            manifest = self._files.read(f"{root}/.claude-plugin/plugin.json")
        declared = manifest.content.get("hooks") or "hooks/hooks.json"
        for index, entry in enumerate(declared if isinstance(declared, list) else [declared]):
            if isinstance(entry, dict):
                file, name = manifest._replace(content=entry), f"plugin.json#hooks[{index}]"
            else:
                name = os.path.normpath(as_text(entry))
                file = self._files.read(f"{root}/{name}")
            yield Source(file, "plugin", plugin=plugin, plugin_root=root, trust_key=f"{plugin}:{name}")


def _switch(files: list[ConfigFile]) -> tuple[object, str] | None:
    """The feature's value and its file, from the strongest. Its older name counts only where the newer is not set."""
    for name in ("hooks", "codex_hooks"):
        for file in reversed(files):
            if name in (features := table(file.content, "features")):
                return features[name], file.path
    return None


def _real(path: str, view: FileView) -> str:
    """The view has followed a container's links."""
    return os.path.realpath(path) if view.is_ours else view.locate(path) or path


def _main_checkout(root: Path, view: FileView) -> Path:
    """A linked worktree takes its hooks and its trust from the main checkout."""
    marker = view.locate(str(root / ".git"))
    try:
        link = Path(marker).read_text() if os.path.isfile(marker) else ""
    except (OSError, ValueError):
        return root
    found = re.match(r"gitdir: (.+)/\.git/worktrees/[^/\n]+\s*\Z", link)
    return Path(os.path.normpath(root / found[1])) if found else root


def _version_order(version: str) -> tuple[bool, list[int]]:
    return version == "local", [int(number) for number in re.findall(r"\d{1,9}", version)]
