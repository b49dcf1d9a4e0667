"""The `[[gate]]` and `[[supervisor]]` blocks that accepting a recipe amounts to."""

import os
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from gatewatch.config.detection import GateConfig
from gatewatch.config.recipes import shipped
from gatewatch.config.recipes.format import Port, Recipe
from gatewatch.config.supervisors import SupervisorConfig, expand_path
from gatewatch.config.types import Duration
from gatewatch.model.setup import HookDef
from gatewatch.system.files import read_regular


class RecipeGate(GateConfig, frozen=True):
    """`match` is the recipe's name. A command that merely holds that name is not its gate."""

    def matches(self, *names: str | None) -> bool:
        return shipped()[self.match].runs(*names)


class RecipeSupervisor(SupervisorConfig, frozen=True):
    def owns(self, hook: HookDef) -> bool:
        return shipped()[self.name].defines(hook)

    def matches(self, *names: str | None) -> bool:
        return shipped()[self.name].runs(*names)


def with_tokens(rules: tuple[GateConfig, ...], recipes: Iterable[Recipe]) -> tuple[GateConfig, ...]:
    """The user's come first, so they win. A recipe's rule that is there already stays as it is."""
    added = {rule.match for rule in rules if isinstance(rule, RecipeGate)}
    return (*rules, *(RecipeGate(r.name, token=r.token) for r in recipes if r.token and r.name not in added))


def with_daemons(supervisors: tuple[SupervisorConfig, ...], recipes: Iterable[Recipe]) -> tuple[SupervisorConfig, ...]:
    """A user's block for the same gate takes the daemon's place, and gains only an off switch that it lacks."""
    blocks = list(supervisors)
    for recipe in recipes:
        if own := block_for(recipe, blocks):
            blocks[blocks.index(own)] = replace(own, disable_env=own.disable_env or recipe.disable_env)
        elif daemon := daemon_of(recipe):
            blocks.append(daemon)
    return tuple(blocks)


def block_for(recipe: Recipe, blocks: Iterable[SupervisorConfig]) -> SupervisorConfig | None:
    return next((each for each in blocks if recipe.name in (each.name, each.match) or recipe.runs(each.match)), None)


def daemon_of(recipe: Recipe) -> SupervisorConfig | None:
    if (daemon := recipe.daemon) is None:
        return None
    return RecipeSupervisor(
        name=recipe.name,
        match=recipe.name,
        probe=daemon.probe.replace("{port}", str(_port(daemon.port))) if daemon.port else daemon.probe,
        start=daemon.start,
        stop=daemon.stop,
        forks=daemon.forks,
        start_timeout=Duration(daemon.start_timeout),
        disable_env=recipe.disable_env,
    )


def _port(port: Port) -> int:
    chosen = [os.environ.get(port.key)]
    with suppress(OSError, ValueError, msgspec.DecodeError):
        settings = msgspec.json.decode(read_regular(expand_path(port.file), 1 << 20), type=dict[str, object])
        chosen.append(str(settings.get(port.key)))
    usable = (int(text) for text in chosen if text and text.isdecimal() and len(text) < 6 and 0 < int(text) < 65536)
    return next(usable, port.default + os.getuid() % port.per_user)
