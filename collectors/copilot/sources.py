"""The files that give a Copilot session its hooks, in the order in which those run."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from gatewatch.collectors.copilot.config_files import ConfigFile, ConfigFiles
from gatewatch.collectors.copilot.launch import Launch
from gatewatch.collectors.records import table_of, text_field
from gatewatch.model.setup import HOSTED, Scope
from gatewatch.system.checkouts import checkout_of

UNTRUSTED = "Copilot CLI does not trust the folder, so a headless run skips it silently"
_REPOSITORY_SETTINGS: dict[str, Scope] = {
    ".claude/settings.json": "project",
    ".claude/settings.local.json": "local",
    ".github/copilot/settings.json": "project",
    ".github/copilot/settings.local.json": "local",
}
_MANIFESTS = (".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json", ".claude-plugin/plugin.json")


class Source(NamedTuple):
    file: ConfigFile
    scope: Scope
    inline: bool = False
    """It is a settings file, where one bad entry costs all the hooks."""
    plugin: str = ""
    plugin_root: str = ""


class Sources:
    def __init__(self, files: ConfigFiles, home: str, system: str, project: str, launch: Launch) -> None:
        self._files, self._home, self._system, self._launch = files, home, system, launch
        checkout = checkout_of(project, files.view) if os.path.isabs(project) else None
        self.root = checkout.root if checkout else project
        self.state = files.read(f"{home}/config.json", lenient=True)
        self.trusted = launch.trusts_folder or any(map(self._covers, _listed(self.state.content, "trustedFolders")))
        self.hook_folders = [f"{home}/hooks", *([f"{self.root}/.github/hooks"] if project else [])]
        self._user = Source(files.read(f"{home}/settings.json", lenient=True), "user", inline=True)
        self._settings = [
            Source(files.read(f"{self.root}/{name}"), scope, inline=True)
            for name, scope in (_REPOSITORY_SETTINGS.items() if project else ())
        ]
        self.all = [*self._policies(), *self._folder(0, "user"), self._user]
        self.all += [*self._folder(1, "project"), *self._settings] if project else []
        self.all += self._plugins()

    def _covers(self, folder: object) -> bool:
        if not isinstance(folder, str) or not os.path.isabs(folder) or "\0" in folder:
            return False
        real = os.path.realpath if self._files.view.is_ours else os.path.normpath
        return f"{real(self.root)}/".startswith(f"{real(folder).rstrip('/')}/")

    def _policies(self) -> Iterator[Source]:
        folder = f"{self._system}/policy.d"
        names = (name for name in self._files.listing(folder) if name.endswith(".json"))
        return (Source(self._files.read(f"{folder}/{name}"), "managed") for name in names)

    def _folder(self, index: int, scope: Scope) -> Iterator[Source]:
        return (Source(self._files.read(path), scope) for path in self._files.hook_files(self.hook_folders[index]))

    def _plugins(self) -> Iterator[Source]:
        switches: dict[str, object] = {}
        for source in (self._user, *(self._settings if self.trusted else ())):
            switches |= table_of(source.file.content.get("enabledPlugins"))
        for plugin in map(table_of, _listed(self.state.content, "installedPlugins")):
            name, root = text_field(plugin, "name"), text_field(plugin, "cache_path")
            key = f"{name}@{text_field(plugin, 'marketplace')}".removesuffix("@")
            if root and switches.get(key, plugin.get("enabled")) is not False:
                yield from self._plugin(name, root)
        for root in self._launch.plugin_dirs:
            yield from self._plugin(os.path.basename(root), root)

    def _plugin(self, name: str, root: str) -> Iterator[Source]:
        manifest = self._first(root, _MANIFESTS)
        declared = manifest.content.get("hooks")
        if isinstance(declared, dict):
            files = [manifest._replace(content=declared if "hooks" in declared else {"hooks": declared})]
        elif paths := [declared] if isinstance(declared, str) else _listed(manifest.content, "hooks"):
            files = [self._files.read(os.path.normpath(os.path.join(root, str(path)))) for path in paths]
        else:
            files = [self._first(root, ("hooks.json", "hooks/hooks.json"))]
        name = text_field(manifest.content, "name") or name
        return (Source(file, "plugin", plugin=name, plugin_root=root) for file in files)

    def _first(self, root: str, names: tuple[str, ...]) -> ConfigFile:
        name = next((name for name in names if self._files.changed_at(f"{root}/{name}")), names[0])
        return self._files.read(f"{root}/{name}")

    def left_out(self, source: Source) -> str:
        """Why no hook of the source runs. In the user's settings, `disableAllHooks` covers only that file's own."""
        if source.scope == "managed":
            return ""
        if source.scope in ("project", "local") and not self.trusted:
            return UNTRUSTED
        saying = [each.file for each in self._settings if self.trusted and "disableAllHooks" in each.file.content]
        files = saying[-1:] if source in self._settings else [*saying[-1:], source.file]
        off = next((file.path for file in files if file.content.get("disableAllHooks") is True), "")
        return off and f"`disableAllHooks` is set in {off}"

    def unseen(self) -> Iterator[str]:
        if self._launch.serves:
            yield HOSTED
        for folder in (f"{self._home}/extensions", *([f"{self.root}/.github/extensions"] if self.root else [])):
            if self._files.listing(folder):
                yield f"hooks of the extensions in {folder}"
        if "hooks" in self._files.read(managed := f"{self._system}/managed-settings.json").content:
            yield f"hooks in {managed}"
        files = (self.state, *(source.file for source in self.all))
        yield from (f"{file.path}, which cannot be read" for file in files if file.unreadable)


def _listed(content: dict[str, object], key: str) -> list[object]:
    return value if isinstance(value := content.get(key), list) else []
