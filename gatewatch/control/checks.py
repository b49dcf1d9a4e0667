"""What is wrong with the hooks and variables that a client would run under."""

from collections.abc import Iterator
from pathlib import Path

from gatewatch.collectors.own_hooks import is_shim_check
from gatewatch.control.hook_scripts import script_problems
from gatewatch.control.plan import Context
from gatewatch.masking import mask
from gatewatch.model.checks import Check
from gatewatch.model.setup import SHIM_CHECK, Setup


def hook_checks(setup: Setup, project: str, home: Path) -> Iterator[Check]:
    for problem in setup.problems:
        yield Check("error", "settings", problem)
    for hook in setup.hooks:
        name = f"{hook.event} hook {SHIM_CHECK if is_shim_check(hook.command) else mask(hook.command)} in {hook.source}"
        if hook.skipped:
            yield Check("warning", "skipped-hook", f"{name} does not run: {hook.skipped}")
            continue
        for topic, text in script_problems(hook, project, home):
            yield Check("warning" if topic == "relative-path" else "error", topic, f"{name}: {text}")
        if hook.event == "ConfigChange":
            text = f"{name} can veto settings edits: if it blocks, running sessions will not take up the shim"
            yield Check("warning", "config-change", text)


def setup_checks(context: Context, setup: Setup, project: str) -> Iterator[Check]:
    yield from hook_checks(setup, project, context.paths.home)
    for supervisor in context.config.supervisor:
        name, value = supervisor.off_switch or ("", "")
        found = setup.env.get(name)
        told = any(name in notice.text and found.source in notice.text for notice in context.snapshot.notices if found)
        if found and found.value == value and not told:
            text = (
                f'{name}={value} in {found.source} keeps {supervisor.name} off; set it to "" to reach running sessions'
            )
            yield Check("warning", "disable", text)
