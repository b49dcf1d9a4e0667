"""Reads the hooks of one plugin."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.claude.plugins import MANIFEST, Plugin
from gatewatch.collectors.claude.skills import SkillReader
from gatewatch.collectors.claude.survey import Survey
from gatewatch.collectors.records import table_of
from gatewatch.model.setup import CachedPlugin, HookDef

_IGNORED = "the client ignores the hooks of a plugin's commands and agents"


def plugin_hooks(survey: Survey, plugin: Plugin) -> Iterator[HookDef]:
    for hook in (*_tables(survey, plugin), *_front_matter(survey, plugin)):
        scope = "managed" if plugin.scope == "managed" else hook.scope
        yield replace(hook, scope=scope, plugin_versions=plugin.versions)


def cached_plugin(survey: Survey, plugin: Plugin) -> CachedPlugin:
    # Damage in a version that no new session loads is no problem to report.
    quiet = Survey(survey.files, survey.project, ())
    roots = [f"{plugin.versions}/{name}" for name, is_folder in quiet.listing(plugin.versions).items() if is_folder]
    roots = [root for root in roots if root != plugin.root]
    earlier = (hook for root in roots for hook in _tables(quiet, plugin._replace(root=root)))
    hooks = tuple(replace(hook, plugin_versions=plugin.versions) for hook in earlier)
    lost = not hooks and (not roots or any(_tables(quiet, plugin)))
    return CachedPlugin(plugin.name, plugin.scope, plugin.root, plugin.versions, plugin.updated, hooks, lost)


def _declared(survey: Survey, plugin: Plugin, key: str) -> Iterator[tuple[str, Any]]:
    """What the manifest and the marketplace's entry hold under a key, each with its file."""
    manifest = f"{plugin.root}/{MANIFEST}"
    for source, content in ((manifest, survey.read(manifest)), (plugin.catalogue, plugin.entry or {})):
        value = content.get(key)
        yield from ((source, item) for item in (value if type(value) is list else [value]))


def _places(survey: Survey, plugin: Plugin, key: str, default: str) -> list[str]:
    named = [item for _, item in _declared(survey, plugin, key) if type(item) is str]
    return list(dict.fromkeys(os.path.normpath(os.path.join(plugin.root, place)) for place in (default, *named)))


def _tables(survey: Survey, plugin: Plugin) -> Iterator[HookDef]:
    inline = ((source, item) for source, item in _declared(survey, plugin, "hooks") if type(item) is dict)
    tables = [(source, item.get("hooks", item)) for source, item in inline]
    tables += [(path, survey.read(path).get("hooks")) for path in _places(survey, plugin, "hooks", "hooks/hooks.json")]
    replaced = {event for source, table in tables if source == plugin.catalogue for event in table_of(table)}
    for source, table in tables:
        for hook in read_hooks(table, source, plugin.scope, survey.project, plugin.name, plugin.root):
            lost = hook.event in replaced and source != plugin.catalogue
            yield (
                replace(hook, skipped=f"{plugin.catalogue} replaces the plugin's {hook.event} hooks") if lost else hook
            )


def _front_matter(survey: Survey, plugin: Plugin) -> Iterator[HookDef]:
    # A cached version never changes, and may hold hundreds of files.
    reader = SkillReader(survey, plugin=plugin.name, plugin_root=plugin.root, watch=not plugin.versions)
    yield from reader.skill(plugin.root)
    for folder in _places(survey, plugin, "skills", "skills"):
        yield from reader.skill(folder) if folder != plugin.root else ()
        yield from reader.skills(folder)
    for hook in (*reader.commands(f"{plugin.root}/commands"), *reader.agents(f"{plugin.root}/agents")):
        yield replace(hook, skipped=_IGNORED)
