"""Finds the hooks of skills, commands and agents, which run only while their owner is active."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from gatewatch.collectors.claude.front_matter import load_front_matter
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.claude.survey import Survey
from gatewatch.collectors.records import table_of, text_field
from gatewatch.model.setup import HookDef, Scope
from gatewatch.text import encodable

_DEEPEST = 6
"""A link can lead back into the folder that holds it."""


class SkillReader(NamedTuple):
    survey: Survey
    main_agent: str = ""
    """The agent that the session itself runs as."""
    plugin: str = ""
    plugin_root: str = ""
    watch: bool = True

    def everything(self, folder: str) -> Iterator[HookDef]:
        """`folder` is a config folder or a `.claude`."""
        yield from self.skills(f"{folder}/skills")
        yield from self.commands(f"{folder}/commands")
        yield from self.agents(f"{folder}/agents")

    def skills(self, folder: str) -> Iterator[HookDef]:
        for name, is_folder in self.survey.listing(folder, self.watch).items():
            if is_folder:
                yield from self.skill(f"{folder}/{name}")

    def skill(self, folder: str) -> Iterator[HookDef]:
        path = f"{folder}/SKILL.md"
        table = self.survey.read(path, load_front_matter, self.watch).get("hooks")
        return self._hooks(table, path, "skill", f"skill {os.path.basename(folder)}", self.plugin_root or folder)

    def commands(self, folder: str) -> Iterator[HookDef]:
        for path in self._markdown(folder):
            table = self.survey.read(path, load_front_matter, self.watch).get("hooks")
            yield from self._hooks(table, path, "skill", f"command {_stem(path)}", self.plugin_root)

    def agents(self, folder: str) -> Iterator[HookDef]:
        for path in self._markdown(folder):
            content = self.survey.read(path, load_front_matter, self.watch)
            yield from self._agent(text_field(content, "name") or _stem(path), content.get("hooks"), path)

    def given_agents(self) -> Iterator[HookDef]:
        source, agents = self.survey.json_flag("--agents") or ("", {})
        for name, agent in agents.items():
            yield from self._agent(name, table_of(agent).get("hooks"), source)

    def _agent(self, name: str, table: Any, source: str) -> Iterator[HookDef]:
        for hook in self._hooks(table, source, "agent", f"agent {name}", self.plugin_root):
            if name == self.main_agent:
                yield replace(hook, only_while="")
            if hook.event == "Stop":
                yield replace(hook, event="SubagentStop")
            elif name != self.main_agent:
                yield hook

    def _hooks(self, table: Any, source: str, scope: Scope, owner: str, root: str) -> Iterator[HookDef]:
        for hook in read_hooks(table, source, scope, self.survey.project, self.plugin, root):
            yield replace(hook, only_while=encodable(owner))

    def _markdown(self, folder: str, depth: int = 0) -> Iterator[str]:
        for name, is_folder in self.survey.listing(folder, self.watch).items():
            if is_folder and depth < _DEEPEST:
                yield from self._markdown(f"{folder}/{name}", depth + 1)
            elif name.endswith(".md"):
                yield f"{folder}/{name}"


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".md")
