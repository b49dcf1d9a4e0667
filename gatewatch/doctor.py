"""Checks the whole set-up for what makes gates fail, or interventions useless."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.agents.claude.shim import files
from gatewatch.agents.claude.shim.entries import events_to_check
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, is_a_shim, shim_for, shim_path
from gatewatch.agents.claude.shim.install import signs_of_sharing
from gatewatch.agents.claude.shim.status import has_run, shim_status
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.collectors.own_hooks import is_own_hook, is_shim_check
from gatewatch.control.grants import rechecks
from gatewatch.control.grants.open_close import known_projects
from gatewatch.control.hook_scripts import script_problems
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.setup import SHIM_CHECK, Setup
from gatewatch.times import short_duration

Level = Literal["error", "warning", "info", "ok"]
LEVELS: tuple[Level, ...] = ("error", "warning", "info", "ok")


class Check(Struct, frozen=True):
    level: Level
    topic: str
    text: str


def _check_shim(context: Context, folder: Path, setup: Setup) -> Iterator[Check]:
    paths, prefix = context.paths, setup.env.get(PREFIX)
    if not prefix or not is_a_shim(prefix.value):
        if prefix and prefix.source != str(folder / "settings.json"):
            yield Check("warning", "shim", f"{PREFIX} in {prefix.source} overrides the shim in every session")
        elif folder in files.installations(paths):
            yield Check("warning", "shim", f"The shim has gone from {folder}/settings.json; run `gatewatch install`")
        else:
            yield Check(
                "info", "shim", f"The shim is not installed in {folder}; the first action that needs it offers to"
            )
    elif not files.can_run(prefix.value):
        return  # The snapshot's alarm says so.
    elif Path(prefix.value) not in (shim_path(paths), shim_for(paths, folder)):
        yield Check("warning", "shim", f"{prefix.source} names another shim, {prefix.value}; run `gatewatch install`")
    elif not any(is_shim_check(hook.command) and hook.event == "PreToolUse" for hook in setup.hooks):
        text = (
            f"{prefix.source} lacks the shim's check, so wherever the shim is missing, as in a container, every guard"
        )
        yield Check("warning", "shim", f"{text} is off; run `gatewatch install`")
    elif Path(prefix.value) != shim_for(paths, folder) or not files.scripts_are_current(paths, folder):
        yield Check("warning", "shim", f"The shim {prefix.value} is old or incomplete; run `gatewatch install`")
    elif not os.access(paths.data_dir / "log", os.W_OK):
        yield Check("warning", "shim", f"{paths.data_dir} cannot be written, so hook calls go unlogged")
    else:
        yield Check("ok", "shim", f"The shim is installed in {prefix.source}")
        for sign in signs_of_sharing(context, folder)[:1]:
            text = f"A container seems to use {folder}: {sign}. Its calls are refused unless it can run {prefix.value}"
            yield Check("info", "shim", text)


def _check_coverage(context: Context, setup: Setup) -> Iterator[Check]:
    """A project may have come into view since the last `install`."""
    checked = {hook.event for hook in setup.hooks if is_shim_check(hook.command)}
    theirs = (hook for hook in setup.hooks if not is_own_hook(context.paths.data_dir, hook.command))
    for event in events_to_check(theirs) if checked else ():
        if event not in checked:
            text = f"The shim's check does not cover {event}, so those gates are off wherever the shim is missing"
            yield Check("warning", "shim", f"{text}; run `gatewatch install`")


def _check_chain(folder: Path) -> Iterator[Check]:
    try:
        settings = read_settings(folder / "settings.json")
    except GatewatchError:
        return  # `Setup.problems` says so.
    chained = str(settings.get("env", CHAINED) or settings.get("env", INHERITED) or "")
    program = chained.rpartition(" -")[0] or chained
    if "/" in program and not os.access(program, os.X_OK):
        yield Check("error", "shim", f"The shim chains to {program}, which cannot be run, so no shell hook runs")


def _check_setup(setup: Setup, project: str, home: Path) -> Iterator[Check]:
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


def _check_sessions(context: Context) -> Iterator[Check]:
    for session in context.snapshot.sessions:
        # A running session may still be on a version of a plugin that the settings have left behind.
        running = [gate.definition for gate in session.gates if gate.definition and gate.definition.plugin_versions]
        setup = replace(session.setup, hooks=(*session.setup.hooks, *(running if session.alive else ())))
        yield from _check_setup(setup, session.project, context.paths.home)
        yield from _check_coverage(context, session.setup)
        status = shim_status(context.paths, session)
        if status.state == "overridden":
            yield Check("warning", "shim", f"In {session.project}, {status.cause}")
        elif session.stuck and status.state == "installed" and not has_run(context.paths, session):
            yield Check("warning", "shim", f"{session.title} has not run a hook through the shim yet")


def _check_switches(context: Context, setup: Setup) -> Iterator[Check]:
    for supervisor in context.config.supervisor:
        name, value = supervisor.off_switch or ("", "")
        found = setup.env.get(name)
        told = any(name in notice.text and found.source in notice.text for notice in context.snapshot.notices if found)
        if found and found.value == value and not told:
            text = (
                f'{name}={value} in {found.source} keeps {supervisor.name} off; set it to "" to reach running sessions'
            )
            yield Check("warning", "disable", text)


def diagnose(context: Context, project: str) -> list[Check]:
    """Worst first. Besides live and recent sessions' projects, `project` is checked."""
    paths, snapshot = context.paths, context.snapshot
    switches = [supervisor.off_switch[0] for supervisor in context.config.supervisor if supervisor.off_switch]
    checks: list[Check] = []
    for folder in paths.claude_dirs:
        reader = SettingsReader(folder, paths.managed_dir, switches)
        checks += [*_check_shim(context, folder, reader.setup("", None)), *_check_chain(folder)]
        here = project if os.path.isdir(f"{project}/.claude") and Path(project) != paths.home else ""
        setup = reader.setup(here, None)
        checks += [*_check_setup(setup, here, paths.home), *_check_switches(context, setup)]
        checks += _check_coverage(context, setup)
        prefix = setup.env.get(PREFIX)
        if prefix and prefix != reader.setup("", None).env.get(PREFIX) and not is_a_shim(prefix.value):
            text = f"In {here}, {PREFIX} in {prefix.source} overrides the shim; take it out of there"
            checks.append(Check("warning", "shim", text))
    for folder in paths.codex_dirs:
        checks += _check_setup(CodexCollector(folder).setup(project, None), project, paths.home)
    checks += _check_sessions(context)
    for each in snapshot.supervisors:
        if each.failing:
            text = f"{each.name} is {each.health}: {each.detail}; `gatewatch supervisor restart {each.name}`"
            checks.append(Check("error", "supervisor", text))
    for grant in snapshot.grants:
        left = short_duration(grant.expires - snapshot.time)
        text = f"{grant.kind} of {grant.label} in {snapshot.whom(grant)} has {left} left; `gatewatch revoke {grant.id}`"
        checks.append(Check("warning" if grant.supervisor else "info", "grant", text))
    checks += [Check("warning", "grant", text) for text in rechecks.committed_open(paths, known_projects(snapshot))]
    for notice in snapshot.notices:
        checks.append(Check("error" if notice.level == "alarm" else notice.level, "notice", notice.text))
    return sorted(dict.fromkeys(checks), key=lambda check: LEVELS.index(check.level))
