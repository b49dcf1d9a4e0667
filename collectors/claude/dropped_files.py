"""Files that are valid JSON, and that the client drops whole for one value of the wrong shape.

Its hooks, deny rules and plugins all go, in a running session too. A bad entry drops a plugin's hooks.json likewise.
For a bad PreToolUse entry in managed settings, 2.1.238 runs none of the file's hooks and 2.1.358 does not start.
tests/collectors/claude/settings_shapes.jsonl has what each version did with each measured file.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from gatewatch.collectors.claude.hook_shapes import hook_faults
from gatewatch.collectors.claude.survey import Layer, Survey
from gatewatch.collectors.claude.value_shapes import BOTH, NEW, OLD, value_faults
from gatewatch.collectors.records import table_of
from gatewatch.model.setup import Flaw, HookDef
from gatewatch.text import encodable


def find_flaws(survey: Survey, layers: list[Layer], hooks: list[HookDef]) -> Iterator[Flaw]:
    for layer in layers:
        managed, faults = layer.scope == "managed", list(hook_faults(layer.content))
        # Of policy, the client leaves out a wrong value alone, and it does not mind a guard in the wrong place.
        faults = [each for each in faults if each.text.startswith("`hooks")] if managed else faults
        faults += () if managed else value_faults(layer.content)
        rules = layer.table("permissions").get("deny")
        denials = len(rules) if type(rules) is list and not managed else 0
        plugins = () if managed else tuple(name for name, on in layer.table("enabledPlugins").items() if on)
        for text, dropped_by, loses_a_hook in faults:
            yield Flaw(encodable(layer.source), encodable(text), dropped_by, loses_a_hook, managed, denials, plugins)
    for source in dict.fromkeys(hook.source for hook in hooks if hook.plugin and hook.source.endswith("hooks.json")):
        for text, dropped_by, loses_a_hook in hook_faults(survey.read(source), of_plugin=True):
            yield Flaw(source, encodable(text), dropped_by, loses_a_hook)


def surely_drops(flaw: Flaw, version: str) -> bool:
    """Only for a measured version, or one between two that agree."""
    return version in flaw.dropped_by or (flaw.dropped_by == BOTH and _order(OLD) < _order(version) < _order(NEW))


def may_drop(flaw: Flaw, version: str) -> bool:
    """Any other version is taken to be like the measured ones on either side of it."""
    like = (OLD,) * (_order(version) < _order(NEW)) + (NEW,) * (_order(version) > _order(OLD) or not version)
    return not set(like).isdisjoint(flaw.dropped_by)


def heeded_layers(survey: Survey, layers: list[Layer], flaws: list[Flaw], version: str) -> list[Layer]:
    """Nothing is inferred beside a file that is dropped: its hooks may have refused before it went wrong."""
    for flaw in flaws:
        content = next((layer.content for layer in layers if layer.source == flaw.source), {})
        hides_hooks = content.get("disableAllHooks") or False in table_of(content.get("enabledPlugins")).values()
        if surely_drops(flaw, version) or (hides_hooks and may_drop(flaw, version)):
            survey.miss(f"how much of {flaw.source} applied, which has a value of the wrong shape")
    dropped = {flaw.source for flaw in flaws if surely_drops(flaw, version) and not flaw.managed}
    return [layer for layer in layers if layer.source not in dropped]


def mark_dropped(hook: HookDef, heeded: list[Layer], flaws: list[Flaw], version: str) -> HookDef:
    for flaw in flaws:
        enabled_there = hook.plugin in flaw.plugins and not any(
            layer.table("enabledPlugins").get(hook.plugin) for layer in heeded
        )
        if surely_drops(flaw, version) and (hook.source == flaw.source or enabled_there):
            return replace(hook, skipped=f"the client drops {flaw.source}, where {flaw.text}")
    return hook


def _order(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal() and len(part) < 10]
