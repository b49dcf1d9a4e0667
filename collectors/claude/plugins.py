"""Finds the hooks of installed plugins, and of those given with `--plugin-dir`."""

import os
from collections.abc import Iterator

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_field
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.claude.json_files import JsonFiles
from gatewatch.model.setup import HookDef


def installed_roots(files: JsonFiles, config_dir: str, enabled: Record, project: str) -> Iterator[tuple[str, str]]:
    """Each enabled plugin's name and folder."""
    installed = files.read(f"{config_dir}/plugins/installed_plugins.json").content.get("plugins")
    for name, wanted in enabled.items():
        if not wanted:
            continue
        if root := _root_in_local_marketplace(files, config_dir, name):
            yield name, root
            continue
        entries = installed.get(name) if type(installed) is dict else None
        entries = [entry for entry in (entries if type(entries) is list else [entries]) if type(entry) is dict]
        # An install for this project beats one for the user.
        entries.sort(key=lambda entry: (entry.get("projectPath") != project, "projectPath" in entry))
        if entries and (root := text_field(entries[0], "installPath")):
            yield name, root


def _root_in_local_marketplace(files: JsonFiles, config_dir: str, name: str) -> str:
    """The client runs such a plugin from its own folder, not from the installed copy."""
    plugin, _, marketplace = name.rpartition("@")
    try:
        source = files.read(f"{config_dir}/plugins/known_marketplaces.json").content[marketplace]["source"]
        if source["source"] != "directory":
            return ""
        catalogue = files.read(f"{source['path']}/.claude-plugin/marketplace.json").content["plugins"]
        relative = next(entry["source"] for entry in catalogue if entry["name"] == plugin)
        return str(os.path.normpath(os.path.join(source["path"], relative)))
    except (KeyError, TypeError, StopIteration):
        return ""


def plugin_hooks(files: JsonFiles, name: str, root: str, project: str, problems: list[str]) -> Iterator[HookDef]:
    """From `hooks/hooks.json`, and from whatever the manifest names or holds."""
    manifest_path = f"{root}/.claude-plugin/plugin.json"
    manifest = files.read(manifest_path).content
    name = name or text_field(manifest, "name") or os.path.basename(root)
    paths = [f"{root}/hooks/hooks.json"]
    declared = manifest.get("hooks")
    for entry in declared if type(declared) is list else [declared]:
        if type(entry) is str:
            paths.append(os.path.normpath(os.path.join(root, entry)))
        elif type(entry) is dict:
            yield from read_hooks(entry.get("hooks", entry), manifest_path, "plugin", project, name, root)
    for path in dict.fromkeys(paths):
        file = files.read(path)
        if file.problem:
            problems.append(file.problem)
        yield from read_hooks(file.content.get("hooks"), path, "plugin", project, name, root)
