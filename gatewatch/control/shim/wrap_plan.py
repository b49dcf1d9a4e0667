"""`wrap`: the lines that route hooks through the shim, and the files that those lines run."""

import json
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from gatewatch.agents.registry import drivers
from gatewatch.collectors.wrapping import wrapped
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.control.shim import scripts
from gatewatch.control.shim.hook_list import list_hooks
from gatewatch.control.shim.wrap_files import wrap_scripts
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.detect.gate_names import label_of
from gatewatch.masking import mask
from gatewatch.model.setup import HookDef
from gatewatch.model.wrapping import WrapLine, Wrapping
from gatewatch.system.file_view import is_foreign
from gatewatch.text import clean


def _drivers(context: Context, agents: Collection[str]) -> Iterator[WrappingDriver]:
    """With no agents, all."""
    for driver in drivers(context.paths, context.config):
        if isinstance(driver, WrappingDriver) and (not agents or driver.agent.name in agents):
            yield driver


def _hooks(context: Context, driver: WrappingDriver, project: str) -> list[HookDef]:
    """Those of the project, and of each recent session."""
    sessions = (each for each in context.snapshot.sessions if each.agent == driver.agent.name and not is_foreign(each))
    setups = [*(each.setup(project, None) for each in driver.collectors()), *(each.setup for each in sessions)]
    hooks = (hook for setup in setups for hook in setup.hooks)
    return list({(hook.source, hook.event, hook.command, hook.wrapper): hook for hook in hooks}.values())


def _line(driver: WrappingDriver, hook: HookDef, hooks: list[HookDef]) -> WrapLine:
    prefix, why_not = wrapped("", driver.wrapper, driver.paths.home), driver.why_not_wrap(hook)
    quoted = json.dumps(hook.command, ensure_ascii=False)
    shown = not why_not and mask(hook.command) == hook.command and clean(quoted) == quoted
    remarks = [
        "It is wrapped for another gatewatch or client; put these words in place of those."
        * (bool(hook.wrapper) and not driver.is_wrapped(hook)),
        "An update of its plugin undoes the change." * bool(hook.plugin),
        f"It does not run now: {hook.skipped}." * bool(hook.skipped),
    ]
    return WrapLine(
        hook.event, label_of(hook, hooks), hook.source, driver.is_wrapped(hook), prefix,
        prefix + hook.command if shown else None, why_not, " ".join(filter(None, remarks)) * (not why_not),
    )  # fmt: skip


def wrappings(context: Context, agents: Collection[str], project: str) -> list[Wrapping]:
    found = []
    for driver in _drivers(context, agents):
        hooks, agent, dialect = _hooks(context, driver, project), driver.agent, driver.dialect
        lines = [_line(driver, hook, hooks) for hook in hooks]
        found.append(Wrapping(agent.name, agent.title, dialect.where, dialect.take_up, lines))
    return found


def plan_wrap(context: Context, agents: Collection[str], project: str) -> Plan:
    hooks = {
        driver.agent.name: found
        for driver in _drivers(context, agents)
        if (found := [hook for hook in _hooks(context, driver, project) if not driver.why_not_wrap(hook)])
    }
    as_wrapped = [replace(hook, wrapper=hook.wrapper or agent) for agent, found in hooks.items() for hook in found]
    return plan_scripts(context, hooks.keys(), as_wrapped)


def plan_scripts(context: Context, agents: Collection[str], hooks: Sequence[HookDef]) -> Plan:
    """A wrapped line looks for them at each call, so they are in force at once."""
    paths, chosen = context.paths, list(_drivers(context, agents)) if agents else []
    wanted = {driver.wrapper: wrap_scripts(paths, driver.agent.name, driver.dialect) for driver in chosen}
    stale = {wrapper: files for wrapper, files in wanted.items() if not scripts.are_current(paths, files)}

    def apply(context: Context) -> Outcome:
        for files in stale.values():
            scripts.write(paths, files)
        list_hooks(paths, hooks)
        return Outcome("The shim is ready for wrapped hooks.")

    changes = [f"Write {wrapper} and the shim that it runs" for wrapper in stale]
    return Plan("wrap", "Prepare the shim for wrapped hooks", changes, [], apply, target=", ".join(sorted(agents)))
