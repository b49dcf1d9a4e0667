"""`wrap`: the lines that route hooks through the shim, and the files that those lines run."""

import json
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from gatewatch.agents.registry import drivers
from gatewatch.collectors.wrapping import wrapped
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.control.shim import scripts
from gatewatch.control.shim.hook_list import list_hooks, twins_of
from gatewatch.control.shim.wrap_files import wrap_scripts
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.detect.gate_names import label_of
from gatewatch.detect.hook_names import checksum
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


def _hooks(context: Context, driver: WrappingDriver, project: str) -> dict[HookDef, str]:
    """Those of the project and of each recent session, with the comment that a line needs to differ from its twins."""
    sessions = (each for each in context.snapshot.sessions if each.agent == driver.agent.name and not is_foreign(each))
    setups = [*(each.setup(project, None) for each in driver.collectors()), *(each.setup for each in sessions)]
    found: dict[object, tuple[HookDef, str]] = {}
    for setup in setups:
        for hook in setup.hooks:
            key = (hook.source, hook.event, hook.identity, hook.wrapper)
            if key not in found or not found[key][1]:
                found[key] = hook, f"\n# {checksum(ascii(key[:3]))}" * bool(twins_of(hook, setup.hooks))
    return dict(found.values())


def _line(driver: WrappingDriver, hook: HookDef, comment: str, hooks: list[HookDef]) -> WrapLine:
    prefix, why_not = wrapped("", driver.wrapper, driver.paths.home), driver.why_not_wrap(hook)
    quoted = json.dumps(hook.command, ensure_ascii=False)
    shown = not why_not and mask(hook.command) == hook.command and clean(quoted) == quoted
    remarks = [
        "It is wrapped for another gatewatch or client; put these words in place of those."
        * (bool(hook.wrapper) and not driver.is_wrapped(hook)),
        f"This is entry {'.'.join(str(at + 1) for at in hook.position)} of its event. Another hook has the same "
        "command, so its line must end in a comment of its own." * bool(comment),
        "An update of its plugin undoes the change." * bool(hook.plugin),
        f"It does not run now: {hook.skipped}." * bool(hook.skipped),
    ]
    return WrapLine(
        hook.event, label_of(hook, hooks), hook.source, driver.is_wrapped(hook) and not comment, prefix,
        prefix + hook.command + comment if shown else None, why_not, " ".join(filter(None, remarks)) * (not why_not),
    )  # fmt: skip


def wrappings(context: Context, agents: Collection[str], project: str) -> list[Wrapping]:
    found = []
    for driver in _drivers(context, agents):
        hooks, agent, dialect = _hooks(context, driver, project), driver.agent, driver.dialect
        lines = [_line(driver, hook, comment, [*hooks]) for hook, comment in hooks.items()]
        found.append(Wrapping(agent.name, agent.title, dialect.where, dialect.take_up, lines))
    return found


def plan_wrap(context: Context, agents: Collection[str], project: str) -> Plan:
    """It lists each hook as it will be once its line has been pasted."""
    pasted = [
        replace(hook, command=hook.command + comment, filled=hook.line + comment, wrapper=driver.agent.name)
        for driver in _drivers(context, agents)
        for hook, comment in _hooks(context, driver, project).items()
        if not driver.why_not_wrap(hook)
    ]
    return plan_scripts(context, {hook.wrapper for hook in pasted}, pasted)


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
