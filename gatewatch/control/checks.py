"""What is wrong with the hooks and variables that a client would run under."""

import os
from collections.abc import Iterator
from pathlib import Path

from gatewatch.collectors.own_hooks import is_another_sides, is_shim_check
from gatewatch.control.hook_programs import program_problems
from gatewatch.control.hook_scripts import script_problems
from gatewatch.control.plan import Context
from gatewatch.detect.gate_names import session_label
from gatewatch.masking import mask
from gatewatch.model.checks import Check
from gatewatch.model.session import Session
from gatewatch.model.setup import SHIM_CHECK, Setup
from gatewatch.system.file_view import session_view


def hook_checks(setup: Setup, project: str, home: Path) -> Iterator[Check]:
    for problem in setup.problems:
        yield Check("error", "settings", problem)
    search_path = setup.env["PATH"].value if "PATH" in setup.env else None
    for hook in (hook for hook in setup.hooks if not is_another_sides(hook.command)):
        name = f"{hook.event} hook {SHIM_CHECK if is_shim_check(hook.command) else mask(hook.command)} in {hook.source}"
        if hook.skipped:
            # A file that the client drops is reported once, with all its hooks.
            if not any(hook.skipped.endswith(flaw.text) for flaw in setup.flaws):
                yield Check("warning", "skipped-hook", f"{name} does not run: {hook.skipped}")
            continue
        for topic, text in script_problems(hook, project, home):
            yield Check("warning" if topic == "relative-path" else "error", topic, f"{name}: {text}")
        for level, text in () if is_shim_check(hook.command) else program_problems(hook, project, home, search_path):
            yield Check(level, "cannot-start", f"{name} cannot start: {text}")
        if hook.event == "ConfigChange" and not hook.rewakes:
            text = f"{name} can veto settings edits: if it blocks, running sessions will not take up the shim"
            yield Check("warning", "config-change", text)


def running_checks(session: Session) -> Iterator[Check]:
    """What keeps a live session's hooks from running, and no settings file shows."""
    hooks = [hook for hook in session.setup.hooks if hook.form in ("shell", "exec") and not hook.skipped]
    if session.process and (folder := session_view(session).locate(session.project)) and not os.path.isdir(folder):
        names = ", ".join(dict.fromkeys(f"{hook.event} hook {session_label(session, hook)}" for hook in hooks))
        text = f"{session.label} works in {session.project}, which is gone, so its hooks may not start"
        yield Check("warning", "cannot-start", f"{text}{names and f' ({names})'}; bring the folder back, or restart it")
    for finding in session.findings if session.alive else ():
        if finding.kind == "broken-hook":
            yield Check(
                "error", "broken-hook", " ".join([f"{session.label}: {finding.summary}", *finding.evidence[:1]])
            )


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
