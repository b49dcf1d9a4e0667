"""The hook inventory and environment of a session, from every layer of its settings."""

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import orjson
from msgspec.structs import replace

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.claude.json_files import JsonFiles
from gatewatch.collectors.claude.plugins import installed_roots, plugin_hooks
from gatewatch.model.process import Presence
from gatewatch.model.setup import EnvValue, HookDef, Scope, Setup

CAP_VARIABLE = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
CLIENT_VARIABLES = (CAP_VARIABLE, "CLAUDE_CODE_SHELL_PREFIX")
_INLINE = "--settings"
_MOST_SETUPS = 2000


class _Layer(NamedTuple):
    scope: Scope
    source: str
    content: Record

    def table(self, name: str) -> Record:
        value = self.content.get(name)
        return value if type(value) is dict else {}


class SettingsReader:
    def __init__(self, config_dir: Path | str, managed_dir: Path | str, wanted_env: Collection[str] = ()) -> None:
        self._config_dir, self._managed_dir = str(config_dir), str(managed_dir)
        self._wanted_env = sorted({*CLIENT_VARIABLES, *wanted_env})
        self._files = JsonFiles()
        self._generation = 0
        self._setups: dict[object, Setup] = {}

    def setup(self, project: str, presence: Presence | None) -> Setup:
        """The same object is returned until a file changes. With no project, only the machine's layers count."""
        if (generation := self._files.generation()) != self._generation or len(self._setups) > _MOST_SETUPS:
            self._generation, self._setups = generation, {}
        arguments, env = (presence.arguments, presence.env) if presence else ((), {})
        key = (project, arguments, *env.items())
        if key not in self._setups:
            self._setups[key] = self._build(project, arguments, env)
        return self._setups[key]

    def _build(self, project: str, arguments: Sequence[str], process_env: dict[str, str]) -> Setup:
        problems: list[str] = []
        layers = list(self._layers(project, arguments, problems))
        hooks = [hook for at in layers for hook in read_hooks(at.content.get("hooks"), at.source, at.scope, project)]
        enabled = {name: wanted for layer in layers for name, wanted in layer.table("enabledPlugins").items()}
        roots = list(installed_roots(self._files, self._config_dir, enabled, project))
        roots += [("", os.path.normpath(os.path.join(project, path))) for path in _flag(arguments, "--plugin-dir")]
        for name, root in roots:
            hooks += plugin_hooks(self._files, name, root, project, problems)
        env = {name: EnvValue(process_env[name], "environment") for name in self._wanted_env if name in process_env}
        for layer in layers:
            table = layer.table("env")
            env |= {name: EnvValue(str(table[name]), layer.source) for name in self._wanted_env if name in table}
        cap = env[CAP_VARIABLE].value.strip() if CAP_VARIABLE in env else ""
        return Setup(
            hooks=tuple(_mark_skipped(hook, layers) for hook in hooks),
            env=env,
            cap=int(cap) if cap.isdecimal() and len(cap) < 10 else None,
            files=tuple(layer.source for layer in layers if layer.source != _INLINE),
            problems=tuple(problems),
        )

    def _layers(self, project: str, arguments: Sequence[str], problems: list[str]) -> Iterator[_Layer]:
        """Weakest first."""
        sources: dict[str, Scope] = {f"{self._config_dir}/settings.json": "user"}
        if project:
            sources.setdefault(f"{project}/.claude/settings.json", "project")
            for folder in (project, _repository_root(project)):
                sources.setdefault(f"{folder}/.claude/settings.local.json", "local")
        for chosen in _flag(arguments, "--setting-sources")[-1:]:
            sources = {path: scope for path, scope in sources.items() if scope in chosen.split(",")}
        for given in _flag(arguments, "--settings")[-1:]:
            sources[given if given.lstrip().startswith("{") else os.path.normpath(os.path.join(project, given))] = (
                "flag"
            )
        managed = [f"{self._managed_dir}/managed-settings.json"]
        sources |= dict.fromkeys(managed + self._files.listing(f"{self._managed_dir}/managed-settings.d"), "managed")
        for source, scope in sources.items():
            if source.lstrip().startswith("{"):
                try:
                    yield _Layer(scope, _INLINE, orjson.loads(source))
                except orjson.JSONDecodeError:
                    problems.append("the JSON given to --settings is not valid")
                continue
            file = self._files.read(source)
            if file.problem:
                problems.append(file.problem)
            yield _Layer(scope, source, file.content)


def _flag(arguments: Sequence[str], name: str) -> list[str]:
    values = [value for flag, value in pairwise(arguments) if flag == name]
    return values + [argument.partition("=")[2] for argument in arguments if argument.startswith(name + "=")]


def _repository_root(project: str) -> str:
    """The main checkout, whose local settings also reach its subfolders and worktrees."""
    for folder in (Path(project), *Path(project).parents):
        marker = folder / ".git"
        try:
            if marker.is_dir():
                return str(folder)
            if marker.is_file():
                main, found, _ = marker.read_text().removeprefix("gitdir:").strip().partition("/.git/worktrees/")
                return os.path.normpath(folder / main) if found else str(folder)
        except (OSError, ValueError):
            break
    return project


def _mark_skipped(hook: HookDef, layers: list[_Layer]) -> HookDef:
    """Only managed settings can switch off a managed hook."""
    deciding = [layer for layer in layers if hook.scope != "managed" or layer.scope == "managed"]
    switch = next((layer for layer in reversed(deciding) if "disableAllHooks" in layer.content), None)
    if switch and switch.content["disableAllHooks"] is True:
        return replace(hook, skipped=f"disableAllHooks is set in {switch.source}")
    for layer in layers:
        if layer.scope == "managed" != hook.scope and layer.content.get("allowManagedHooksOnly") is True:
            return replace(hook, skipped=f"allowManagedHooksOnly is set in {layer.source}")
    return hook
