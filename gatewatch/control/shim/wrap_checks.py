"""Whether the wrapped hooks of one client reach the shim. Where they do not, the real hook still runs."""

from collections.abc import Iterator

from gatewatch.control.plan import Context
from gatewatch.control.shim import scripts
from gatewatch.control.shim.hook_list import twins_of
from gatewatch.control.shim.wrap_files import wrap_scripts
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.masking import mask
from gatewatch.model.checks import Check
from gatewatch.text import plural


def wrap_checks(context: Context, driver: WrappingDriver, project: str) -> Iterator[Check]:
    paths, agent = context.paths, driver.agent
    hooks = [hook for each in driver.collectors() for hook in each.setup(project, None).hooks if hook.wrapper]
    cure = f"run `gatewatch wrap {agent.name}`"
    for hook in (hook for hook in hooks if not driver.is_wrapped(hook)):
        text = f"{hook.event} hook {mask(hook.command)} in {hook.source} is wrapped with {hook.wrapper}"
        yield Check("info", "wrap", f"{text}, so this gatewatch cannot bypass it under {agent.title}; {cure}")
    if not (ours := [hook for hook in hooks if driver.is_wrapped(hook)]):
        return
    counted = f"{plural(len(ours), 'wrapped hook')} of {agent.title}"
    for hook in (hook for hook in ours if twins_of(hook, ours)):
        text = f"{hook.event} hook {mask(hook.command)} in {hook.source} has the same line as another"
        yield Check("warning", "wrap", f"{text}, so the shim opens neither; {cure}")
    if not driver.wrapper.exists():
        yield Check("info", "wrap", f"{counted}: each runs as if it were not wrapped; to use the shim, {cure}")
    elif not scripts.are_current(paths, wrap_scripts(paths, agent.name, driver.dialect)):
        yield Check("warning", "wrap", f"{counted}: the shim is missing, damaged or of another version; {cure}")
    else:
        yield Check("ok", "wrap", f"{counted}: the shim is in place")
