"""Gives each gate what its recipe knows. No hook or definition changes, and so nothing that a bypass opens."""

from collections.abc import Iterable

from msgspec import Struct

from gatewatch.config import Config
from gatewatch.config.detection import GateConfig, said_expected, said_label
from gatewatch.config.recipes.format import Recipe
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.gate_names import BY_WORDS, add_rules
from gatewatch.detect.loops import LoopCase, Neighbours, progress
from gatewatch.model.gate import Gate
from gatewatch.model.recipes import LoopFile, LoopSeen
from gatewatch.model.session import short_id
from gatewatch.model.setup import HookDef


class RecipeFacts(Struct):
    files: dict[str, LoopFile] = {}
    """The project's state files, by recipe."""
    seen: dict[str, LoopSeen] = {}
    """By recipe. `apply_recipes` brings it up to date."""
    copies: dict[str, str] = {}
    """The recipe whose script a hook runs a copy of, by the hook's resolved command."""
    neighbours: Neighbours = lambda since: ()


def user_rules(config: Config, gate: Gate, project: str) -> list[GateConfig]:
    """A block may name a gate by its recipe too, since a finished session's plugins are not always known."""
    return config.rules_for(gate.event, gate.definition or gate.origin, project, gate.hook, recipe=gate.recipe)


def apply_earlier_blocks(evidence: list[Evidence], origins: dict[str, HookDef], config: Config) -> None:
    """A block goes on reaching a gate whose definition is lost, as a `--plugin-dir`'s is when its session ends."""
    for found in evidence:
        gate = found.gate
        if gate.definition is None and (origin := origins.get(f"{gate.event} {gate.hook}")):
            gate.origin = origin
            rules = user_rules(config, gate, found.thread.project)
            gate.label = said_label(rules)
            gate.expected = bool(said_expected(rules))


def chosen(rules: Iterable[GateConfig], by_recipe: bool) -> bool:
    """Whether a gate is expected. What the user's blocks say wins."""
    return by_recipe if (said := said_expected(rules)) is None else said


def is_muted(config: Config, gate: Gate, project: str) -> bool:
    """Whether the user asked that it raise nothing. A deliberate loop that crashes is still a broken hook."""
    return bool(said_expected(user_rules(config, gate, project)))


def recipe_of_hook(recipes: Iterable[Recipe], hook: HookDef, copies: dict[str, str]) -> Recipe | None:
    return next((each for each in recipes if each.defines(hook) or copies.get(hook.resolved) == each.name), None)


def apply_recipes(evidence: list[Evidence], facts: RecipeFacts, config: Config, now: float, alive: bool) -> None:
    recipes = config.recipes.in_use if evidence else []
    earlier = dict(facts.seen)
    # Where several gates fit one loop, the one that blocked last is remembered.
    for found in sorted(evidence, key=lambda found: found.gate.last_block):
        gate = found.gate
        cases = {
            each.name: LoopCase(each.loop, found, facts.files.get(each.name), earlier.get(each.name), facts.neighbours)
            for each in recipes
            if each.loop and each.loop.file and gate.event == "Stop" and not gate.subagent
        }
        certain = _by_its_hook(recipes, gate, facts) or next(
            (each for each in recipes if each.name in cases and cases[each.name].feeds_the_task_back()), None
        )
        recipe = certain or next((each for each in recipes if each.wrote(gate.message)), None)
        if recipe is None:
            continue
        gate.recipe, gate.remedy = recipe.name, recipe.remedy
        found.deny_is_crash = found.deny_is_crash or recipe.is_fault(gate.message)
        if case := cases.get(recipe.name):
            wanted = _follow_loop(recipe, case, facts, now, alive)
        elif wanted := bool(recipe.loop and not recipe.loop.file):
            gate.progress = progress(found, None, ended=False)
        else:
            wanted = gate.event == "UserPromptSubmit" and recipe.is_reply(gate.message)
        rules = user_rules(config, gate, found.thread.project)
        gate.expected = chosen(rules, wanted)
        if label := said_label(rules):
            gate.label = label
        else:
            gate.label = _label(recipe, gate, bool(certain))
            holding = [tally for tally in found.tallies.values() if tally.streak]
            add_rules(gate, recipe.rules_in(gate.message), len(holding) > 1 or any(tally.varied for tally in holding))


def _by_its_hook(recipes: list[Recipe], gate: Gate, facts: RecipeFacts) -> Recipe | None:
    known = gate.definition and recipe_of_hook(recipes, gate.definition, facts.copies)
    return known or next((each for each in recipes if each.runs(gate.hook)), None)


def _label(recipe: Recipe, gate: Gate, certain: bool) -> str:
    """Words prove nothing, so a gate that is known by them alone never answers to the hook's own label."""
    if gate.hook is None:
        return recipe.name + BY_WORDS
    return recipe.label or recipe.name if certain else gate.label


def _follow_loop(recipe: Recipe, case: LoopCase, facts: RecipeFacts, now: float, alive: bool) -> bool:
    """Whether the loop is the session's own."""
    found, gate = case.found, case.found.gate
    if found.deny_is_crash and gate.streak:
        gate.remedy = ""  # A hook that cannot run never looks at the loop's file.
        return False
    if (standing := case.standing(now, alive)) is None:
        gate.remedy = gate.remedy if case.file else ""
        return False
    facts.seen[recipe.name] = standing
    if standing.own:
        gate.progress = progress(
            found, case.file if standing.filed and not standing.until else None, standing.until > 0
        )
    else:
        captured = f"This {recipe.name} was started by another session, {short_id(standing.starter)}, and"
        over = standing.until or not (standing.filed or alive)
        gate.remedy = (
            f"{captured} had captured this one." if over else f"{captured} has captured this one. {gate.remedy}"
        )
    return standing.own
