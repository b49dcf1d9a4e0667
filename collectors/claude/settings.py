"""The hook inventory and environment of a session, from every layer of its settings."""

from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from gatewatch.collectors.claude.dropped_files import find_flaws, heeded_layers, mark_dropped
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.claude.hosting import is_hosted
from gatewatch.collectors.claude.json_files import JsonFiles
from gatewatch.collectors.claude.nested_skills import Nested, NestedSkills
from gatewatch.collectors.claude.plugin_hooks import cached_plugin, plugin_hooks
from gatewatch.collectors.claude.plugins import DIRS_VARIABLE, STORE_VARIABLE, find_plugins
from gatewatch.collectors.claude.policy import policy_layers
from gatewatch.collectors.claude.skills import SkillReader
from gatewatch.collectors.claude.survey import Layer, Survey
from gatewatch.collectors.claude.switches import MODES, hookless_mode, mark_hookless, mark_skipped
from gatewatch.collectors.records import text_field
from gatewatch.model.process import Presence
from gatewatch.model.setup import HOSTED, EnvValue, HookDef, Scope, Setup
from gatewatch.system.checkouts import checkout_of
from gatewatch.system.file_view import OURS, FileView

CAP_VARIABLE = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
CLIENT_VARIABLES = (CAP_VARIABLE, "CLAUDE_CODE_SHELL_PREFIX", DIRS_VARIABLE, STORE_VARIABLE, "PATH", *MODES.values())
_MOST_SETUPS = 2000


class SettingsReader:
    def __init__(
        self, config_dir: Path | str, managed_dir: Path | str, wanted_env: Collection[str] = (), view: FileView = OURS
    ) -> None:
        self._config_dir, self._managed_dir = str(config_dir), str(managed_dir)
        self._wanted_env = sorted({*CLIENT_VARIABLES, *wanted_env})
        self._files, self._nested = JsonFiles(view), NestedSkills(view)
        self._generation = 0
        self._setups: dict[object, Setup] = {}

    def setup(self, project: str, presence: Presence | None) -> Setup:
        """The same object is returned until a file changes. With no project, only the machine's layers count."""
        if (generation := self._files.generation()) != self._generation or len(self._setups) > _MOST_SETUPS:
            self._generation, self._setups = generation, {}
        arguments, env, version = (presence.arguments, presence.env, presence.version) if presence else ((), {}, "")
        nested = self._nested.below(project)
        key = (project, arguments, nested, version, *env.items())
        if key not in self._setups:
            self._setups[key] = self._build(Survey(self._files, project, arguments), env, nested, version)
        setup = self._setups[key]
        if presence is None or not (unseen := tuple(_unseen_in_process(presence, setup))):
            return setup
        if (key, unseen) not in self._setups:
            self._setups[key, unseen] = replace(setup, unseen=tuple(dict.fromkeys((*unseen, *setup.unseen))))
        return self._setups[key, unseen]

    def _build(self, survey: Survey, process_env: dict[str, str], nested: Nested, version: str) -> Setup:
        project = survey.project
        layers = self._layers(survey)
        env = {name: EnvValue(process_env[name], "environment") for name in self._wanted_env if name in process_env}
        for layer in layers:
            table = layer.table("env")
            env |= {name: EnvValue(str(table[name]), layer.source) for name in self._wanted_env if name in table}
        folders = list(dict.fromkeys([self._config_dir, *_project_folders(survey)]))
        skill_folders = [f"{folder}/skills" for folder in folders]
        values = {name: found.value for name, found in env.items()}
        plugins = list(find_plugins(survey, layers, self._config_dir, skill_folders, values))
        hooks = [hook for at in layers for hook in read_hooks(at.content.get("hooks"), at.source, at.scope, project)]
        hooks += [hook for plugin in plugins for hook in plugin_hooks(survey, plugin)]
        in_plugins = {hook.source for hook in hooks if hook.plugin}
        hooks += [hook for hook in self._front_matter(survey, layers, folders, nested) if hook.source not in in_plugins]
        if "stream-json" in survey.flag("--input-format"):
            survey.miss(HOSTED)
        cap = values.get(CAP_VARIABLE, "").strip()
        if mode := hookless_mode(survey.arguments, process_env):
            survey.miss(f"which hooks run with {mode}")
            hooks = [mark_hookless(hook, mode) for hook in hooks]
        flaws = list(find_flaws(survey, layers, hooks))
        heeded = heeded_layers(survey, layers, flaws, version)
        added = mark_hookless(HookDef("", "", "", f"{self._config_dir}/settings.json", "user"), mode)
        return Setup(
            hooks=tuple(mark_dropped(mark_skipped(hook, heeded), heeded, flaws, version) for hook in hooks),
            env=env,
            cap=int(cap) if cap.isdecimal() and len(cap) < 10 else None,
            files=tuple(layer.source for layer in layers if not layer.source.startswith("--")),
            problems=tuple(dict.fromkeys(survey.problems)),
            unseen=tuple(dict.fromkeys(survey.unseen)),
            plugins=tuple(cached_plugin(survey, plugin) for plugin in plugins if plugin.versions),
            flaws=tuple(flaws),
            user_hooks_off=mark_dropped(mark_skipped(added, heeded), heeded, flaws, version).skipped,
        )

    def skips_user_hooks(self) -> bool:
        return bool(mark_skipped(HookDef("", "", "", "", "user"), self._layers(Survey(self._files, "", ()))).skipped)

    def _layers(self, survey: Survey) -> list[Layer]:
        return [*self._own_layers(survey), *policy_layers(survey, self._config_dir, self._managed_dir)]

    def _own_layers(self, survey: Survey) -> list[Layer]:
        """Weakest first."""
        sources: dict[str, Scope] = {f"{self._config_dir}/settings.json": "user"}
        if project := survey.project:
            sources.setdefault(f"{project}/.claude/settings.json", "project")
            checkout = checkout_of(project, survey.files.view)
            # The main checkout's local settings also reach its subfolders and worktrees.
            for folder in (project, checkout.main if checkout else project):
                sources.setdefault(f"{folder}/.claude/settings.local.json", "local")
        for chosen in survey.flag("--setting-sources")[-1:]:
            sources = {path: scope for path, scope in sources.items() if scope in chosen.split(",")}
        layers = {path: Layer(scope, path, survey.read(path)) for path, scope in sources.items()}
        if given := survey.json_flag("--settings"):
            layers[given[0]] = Layer("flag", *given)
        return list(layers.values())

    def _front_matter(
        self, survey: Survey, layers: list[Layer], folders: list[str], nested: Nested
    ) -> Iterator[HookDef]:
        agents = [*(text_field(layer.content, "agent") for layer in layers), *survey.flag("--agent")]
        reader = SkillReader(survey, main_agent=next(filter(None, reversed(agents)), ""))
        for folder in folders:
            yield from reader.everything(folder)
        for folder in nested.folders:
            yield from reader.skills(folder) if folder != f"{self._config_dir}/skills" else ()
        if not nested.complete:
            survey.miss(f"skills deep in {survey.project}, which is too large to search")
        yield from reader.given_agents()
        yield from (replace(hook, scope="managed") for hook in reader.everything(f"{self._managed_dir}/.claude"))


def _project_folders(survey: Survey) -> Iterator[str]:
    """Each `.claude` from the project up to its repository's root or the home folder, and those of added folders."""
    if not survey.project:
        return
    checkout, home = checkout_of(survey.project, survey.files.view), survey.files.view.expanduser("~")
    for folder in (Path(survey.project), *Path(survey.project).parents):
        if str(folder) == home != survey.project:
            break
        yield str(folder / ".claude")
        if checkout and str(folder) == checkout.root:
            yield f"{checkout.main}/.claude"
            break
    yield from (f"{survey.path(given)}/.claude" for given in survey.flag_list("--add-dir"))


def _unseen_in_process(presence: Presence, setup: Setup) -> Iterator[str]:
    if is_hosted(presence.entrypoint):
        yield HOSTED
    if not presence.alive:
        return
    if not presence.arguments:
        yield "the client's command line, which cannot be read"
    started = presence.client[1] if presence.client else 0.0
    for plugin in setup.plugins:
        if plugin.updated > started and plugin.earlier_lost:
            yield f"the version of the plugin {plugin.name} that this session began on"
