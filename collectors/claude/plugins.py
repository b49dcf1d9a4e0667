"""Finds the plugins that a session loads, wherever they are kept."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.survey import Layer, Survey
from gatewatch.collectors.records import table_of, text_field
from gatewatch.model.setup import Scope
from gatewatch.text import encodable
from gatewatch.times import parse_timestamp

DIRS_VARIABLE = "CLAUDE_CODE_PLUGIN_DIRS"
STORE_VARIABLE = "CLAUDE_CODE_PLUGIN_CACHE_DIR"
MANIFEST = ".claude-plugin/plugin.json"
AMONG_SKILLS = "@skills-dir"
_CATALOGUE = ".claude-plugin/marketplace.json"
_NOT_INSTALLED = ("@builtin", "@inline", AMONG_SKILLS)


class Plugin(NamedTuple):
    name: str
    root: str
    scope: Scope = "plugin"
    catalogue: str = ""
    """Its marketplace's file."""
    entry: Record | None = None
    """What that file says of it."""
    versions: str = ""
    updated: float = 0.0


def find_plugins(
    survey: Survey, layers: list[Layer], config_dir: str, skill_folders: Iterable[str], env: Mapping[str, str]
) -> Iterator[Plugin]:
    enabled = {name: (wanted, at.scope) for at in layers for name, wanted in at.table("enabledPlugins").items()}
    store = survey.path(env[STORE_VARIABLE]) if env.get(STORE_VARIABLE) else f"{config_dir}/plugins"
    found = [
        plugin
        for name, (wanted, _) in enabled.items()
        if wanted and not name.endswith(_NOT_INSTALLED) and (plugin := _installed(survey, store, name))
    ]
    for given in (*survey.flag("--plugin-dir"), *filter(None, env.get(DIRS_VARIABLE, "").split(os.pathsep))):
        found += _given(survey, survey.path(given))
    for folder in skill_folders:
        found += [plugin._replace(name=plugin.name + AMONG_SKILLS) for plugin in _plugins_in(survey, folder)]
    if survey.flag("--plugin-url"):
        survey.miss("a plugin given with --plugin-url")
    if any(survey.listing(f"{folder}/synced") for folder in (store, f"{config_dir}/skills")):
        survey.miss("plugins or skills that are synced from an account")
    policy_dirs = [str(at.table("env").get(DIRS_VARIABLE, "")) for at in layers if at.scope == "managed"]
    imposed = tuple(survey.path(given) + "/" for dirs in policy_dirs for given in dirs.split(os.pathsep) if given)
    for plugin in found:
        wanted, scope = enabled.get(plugin.name) or enabled.get(f"{plugin.name}@inline") or (True, "user")
        if wanted or not plugin.name.endswith(AMONG_SKILLS):
            managed = scope == "managed" or f"{plugin.root}/".startswith(imposed)
            yield plugin._replace(scope="managed") if managed else plugin


def _installed(survey: Survey, store: str, name: str) -> Plugin | None:
    short_name, _, market_name = name.rpartition("@")
    market = table_of(survey.read(f"{store}/known_marketplaces.json").get(market_name))
    source = table_of(market.get("source"))
    local = source.get("source") in ("directory", "file")
    place = (local and text_field(source, "path")) or text_field(market, "installLocation")
    catalogue = place if not place or os.path.isfile(survey.files.view.locate(place)) else f"{place}/{_CATALOGUE}"
    entries = survey.read(catalogue).get("plugins") if catalogue else None
    entry = next((entry for entry in _records(entries) if entry.get("name") == short_name), {})
    plugin = Plugin(name, "", catalogue=catalogue, entry=entry)
    if local and (relative := text_field(entry, "source")):
        # The client runs such a plugin from its own folder, not from the installed copy.
        base = os.path.dirname(catalogue).removesuffix("/.claude-plugin")
        plugin = plugin._replace(root=os.path.normpath(os.path.join(base, relative)))
    elif install := _install(survey, store, name):
        root = os.path.normpath(install["installPath"])
        cached = root.split("/")[-4:-3] == ["cache"]  # cache/MARKETPLACE/PLUGIN/VERSION
        latest = install.get("lastUpdated")
        updated = parse_timestamp(latest) if latest != install.get("installedAt") else 0.0
        plugin = plugin._replace(root=root, versions=os.path.dirname(root) if cached else "", updated=updated)
    if not (plugin.root and survey.listing(plugin.root)):
        survey.miss(f"the plugin {name}, which cannot be found")
    if (located := survey.files.view.locate(plugin.root)) and not os.path.isdir(located):
        problem = f"The plugin {name} is enabled, but its folder {plugin.root} is missing, so its hooks cannot start"
        survey.problems.append(encodable(f"{problem}; install it again, and restart the sessions that use it"))
    return plugin if plugin.root else None


def _install(survey: Survey, store: str, name: str) -> Record | None:
    listed = table_of(survey.read(f"{store}/installed_plugins.json").get("plugins")).get(name)
    installs = [install for install in _records(listed) if text_field(install, "installPath")]
    # An install for this project beats one for the user.
    return min(installs, key=lambda i: (i.get("projectPath") != survey.project, "projectPath" in i), default=None)


def _records(value: object) -> list[Record]:
    return [item for item in (value if type(value) is list else [value]) if type(item) is dict]


def _given(survey: Survey, folder: str) -> list[Plugin]:
    """A plugin's folder, or a folder of plugins. An archive is not looked into."""
    if not (entries := survey.listing(folder)):
        survey.miss(f"the plugin at {folder}, which cannot be read")
    inside = [] if ".claude-plugin" in entries else list(_plugins_in(survey, folder))
    return [_at(survey, folder), *inside]


def _plugins_in(survey: Survey, folder: str) -> Iterator[Plugin]:
    for name, is_folder in survey.listing(folder).items():
        if is_folder and survey.files.read(f"{folder}/{name}/{MANIFEST}").stamp:
            yield _at(survey, f"{folder}/{name}")


def _at(survey: Survey, root: str) -> Plugin:
    return Plugin(text_field(survey.read(f"{root}/{MANIFEST}"), "name") or os.path.basename(root), root)
