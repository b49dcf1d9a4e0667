"""What `doctor` checks of Claude Code and the shim."""

import os
from collections.abc import Iterator
from pathlib import Path

from gatewatch.agents.claude.flaw_checks import flaw_checks
from gatewatch.agents.claude.prompts.install import answer_checks
from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.agents.claude.shim import files
from gatewatch.agents.claude.shim.entries import events_to_check
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, is_a_shim
from gatewatch.agents.claude.shim.neighbours import signs_of_sharing
from gatewatch.agents.claude.shim.sharing import share_of
from gatewatch.agents.claude.shim.status import has_run, not_installed, shim_status
from gatewatch.collectors.base import Collector
from gatewatch.collectors.claude.collector import AGENT
from gatewatch.collectors.own_hooks import is_own_hook, is_shim_check
from gatewatch.control.checks import setup_checks
from gatewatch.control.plan import Context
from gatewatch.control.shim.scripts import can_run, shim_path
from gatewatch.errors import GatewatchError
from gatewatch.model.checks import Check
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup


def folder_checks(context: Context, collector: Collector, project: str) -> Iterator[Check]:
    folder = Path(collector.config_dir)
    here = project if os.path.isdir(f"{project}/.claude") and Path(project) != context.paths.home else ""
    own, setup = collector.setup("", None), collector.setup(here, None)
    yield from (*_check_shim(context, folder, own), *_check_chain(folder))
    yield from (*setup_checks(context, setup, here), *_check_coverage(context, setup), *_check_flaws(context, setup))
    yield from answer_checks(context.paths, setup)
    prefix = setup.env.get(PREFIX)
    if prefix and prefix != own.env.get(PREFIX) and not is_a_shim(prefix.value):
        yield Check(
            "warning", "shim", f"In {here}, {PREFIX} in {prefix.source} overrides the shim; take it out of there"
        )


def session_checks(context: Context, session: Session) -> Iterator[Check]:
    yield from (*_check_coverage(context, session.setup), *_check_flaws(context, session.setup))
    status = shim_status(context.paths, session)
    if status.state == "overridden":
        yield Check("warning", "shim", f"In {session.project}, {status.cause}")
    elif session.stuck and status.state == "installed" and not has_run(context.paths, session):
        yield Check("warning", "shim", f"{session.title} has not run a hook through the shim yet")


def _check_flaws(context: Context, setup: Setup) -> Iterator[Check]:
    return flaw_checks(setup, [session for session in context.snapshot.sessions if session.agent == AGENT])


def _check_shim(context: Context, folder: Path, setup: Setup) -> Iterator[Check]:
    paths, prefix = context.paths, setup.env.get(PREFIX)
    share = share_of(paths, folder, prefix.value if prefix else "")
    if not prefix or not is_a_shim(prefix.value):
        if prefix and prefix.source != str(folder / "settings.json"):
            yield Check("warning", "shim", f"{PREFIX} in {prefix.source} overrides the shim in every session")
        elif folder in files.installations(paths):
            yield Check("warning", "shim", f"The shim has gone from {folder}/settings.json; run `gatewatch install`")
        elif signs := signs_of_sharing(context, folder):
            yield Check("info", "shim", f"In {folder}, {not_installed(share.prefix, signs[0])}")
        else:
            yield Check(
                "info", "shim", f"The shim is not installed in {folder}; the first action that needs it offers to"
            )
    elif not can_run(prefix.value):
        return  # The snapshot's alarm says so.
    elif share.clash:
        yield Check("warning", "shim", share.clash.reason)
    elif share.folders[1:] and not share.serves_us:
        text = f"The shim {prefix.value} serves the gatewatch of {share.folders[0]}"
        yield Check("info", "shim", f"{text}; `gatewatch install` or the first action that needs it adds this one")
    elif prefix.value != share.prefix and Path(prefix.value) != shim_path(paths):
        yield Check("warning", "shim", f"{prefix.source} names another shim, {prefix.value}; run `gatewatch install`")
    elif not any(is_shim_check(hook.command) and hook.event == "PreToolUse" for hook in setup.hooks):
        text = (
            f"{prefix.source} lacks the shim's check, so wherever the shim is missing, as in a container, every guard"
        )
        yield Check("warning", "shim", f"{text} is off; run `gatewatch install`")
    elif prefix.value != share.prefix or not files.scripts_are_current(paths, folder, share.folders):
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
