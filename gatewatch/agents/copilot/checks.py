"""What `doctor` says of the hooks that Copilot would run."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gatewatch.collectors.base import Collector
from gatewatch.collectors.copilot.sources import UNTRUSTED
from gatewatch.collectors.hook_text import hook_text
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.control.checks import setup_checks
from gatewatch.control.plan import Context
from gatewatch.masking import mask
from gatewatch.model.checks import Check
from gatewatch.model.setup import Setup
from gatewatch.system.file_view import is_foreign

_EXITS_TWO = re.compile(r"(?:\b|_)(?:[eE]xit|SystemExit|exitCode\s*=)[\s(]*2\b")
_PRINTS_A_BLOCK = re.compile(r"decision\W{1,8}block")


def copilot_checks(context: Context, collector: Collector, project: str) -> Iterator[Check]:
    setup = collector.setup(project, None)
    # Nothing says that Copilot is used in a folder that it does not trust, and Claude Code's hooks are no sign.
    meant = (hook for hook in setup.hooks if not (hook.skipped == UNTRUSTED and "/.claude/" in hook.source))
    own = context.paths.data_dir
    setup = replace(setup, hooks=tuple(hook for hook in meant if not is_own_hook(own, hook.command)))
    yield from setup_checks(context, setup, project)
    yield from _unenforced_stops(context, setup, project)
    for session in context.snapshot.sessions:
        if session.config_dir == collector.config_dir and session.agent == collector.agent and not is_foreign(session):
            yield from _unenforced_stops(context, session.setup, session.project)


def _unenforced_stops(context: Context, setup: Setup, project: str) -> Iterator[Check]:
    for hook in setup.hooks:
        if hook.event in ("Stop", "SubagentStop") and not hook.skipped:
            text = hook_text(hook, project, str(context.paths.home))
            if _EXITS_TWO.search(text) and not _PRINTS_A_BLOCK.search(text):
                yield Check(
                    "warning",
                    "not-enforced",
                    f"{hook.event} hook {mask(hook.command)} in {hook.source} seems to block by exit status 2, which "
                    'does not enforce under Copilot CLI; have it print {"decision": "block", "reason": "..."}',
                )
