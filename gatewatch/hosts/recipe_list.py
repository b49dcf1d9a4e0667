"""Every recipe, with the hooks that it knows here and what accepting it allows."""

from collections.abc import Iterator

from gatewatch.agents.registry import drivers
from gatewatch.config import Config
from gatewatch.config.recipes import shipped
from gatewatch.config.recipes.accepted import RecipeSupervisor, block_for, daemon_of
from gatewatch.config.recipes.format import Recipe
from gatewatch.control.plan import Context
from gatewatch.detect.recipes import recipe_of_hook
from gatewatch.engine.loop_files import copied_scripts
from gatewatch.masking import mask
from gatewatch.model.recipes import RecipeMatch, RecipeReport
from gatewatch.model.setup import Setup
from gatewatch.system.file_view import OURS, FileView, session_view
from gatewatch.text import encodable

_Place = tuple[str, str | None, str]
"""Event, hook and defining file."""


def list_recipes(context: Context, project: str) -> list[RecipeReport]:
    found: dict[str, dict[_Place, dict[str, None]]] = {name: {} for name in shipped()}
    for name, place, session in _matches(context, project):
        found[name].setdefault(place, {}).update({session: None} if session else {})
    return [
        _report(recipe, context.config, [RecipeMatch(*place, list(ids)) for place, ids in found[name].items()])
        for name, recipe in shipped().items()
    ]


def _matches(context: Context, project: str) -> Iterator[tuple[str, _Place, str]]:
    """Of the hooks in force in this folder and in live sessions, and of the gates that sessions have met."""
    for driver in drivers(context.paths, context.config):
        for collector in driver.collectors():
            yield from ((*match, "") for match in _in_force(collector.setup(project, None), project))
    for session in context.snapshot.sessions:
        if session.alive:
            yield from (
                (*match, session.id) for match in _in_force(session.setup, session.project, session_view(session))
            )
        for gate in session.gates:
            if gate.recipe in shipped() and gate.blocks:
                hook = gate.definition
                place = (
                    (gate.event, mask(hook.command), encodable(hook.source)) if hook else (gate.event, gate.hook, "")
                )
                yield gate.recipe, place, session.id


def _in_force(setup: Setup, project: str, view: FileView = OURS) -> Iterator[tuple[str, _Place]]:
    recipes = shipped().values()
    copies = copied_scripts(recipes, setup.hooks, project, view)
    for hook in setup.hooks:
        if not hook.skipped and (recipe := recipe_of_hook(recipes, hook, copies)):
            yield recipe.name, (hook.event, mask(hook.command), encodable(hook.source))


def _report(recipe: Recipe, config: Config, matches: list[RecipeMatch]) -> RecipeReport:
    own = block_for(recipe, (each for each in config.supervisor if not isinstance(each, RecipeSupervisor)))
    daemon = None if own else daemon_of(recipe)
    allowed = {"probe": daemon.probe, "start": daemon.start, "stop": daemon.stop} if daemon else {}
    allowed |= {"disable_env": recipe.disable_env, "token": recipe.token}
    return RecipeReport(
        name=recipe.name,
        about=recipe.about,
        source=recipe.source,
        accepted=recipe.name in config.recipes.accept,
        ignored=recipe.name in config.recipes.ignore,
        loop_file=(recipe.loop and recipe.loop.file) or None,
        remedy=recipe.remedy,
        accepting={key: value for key, value in allowed.items() if value},
        overridden_by=own.name if own else None,
        matches=matches,
    )
