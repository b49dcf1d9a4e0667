"""Raises the alarm when an old client turns up after the waking hooks were installed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from gatewatch.agents.claude.wake.offers import is_old
from gatewatch.collectors.own_hooks import WAKE_SUMMARY
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Notice
from gatewatch.system.files import read_regular


def old_client_alarms(sessions: Iterable[Session]) -> Iterator[Notice]:
    old = {each.config_dir: each.version for each in sessions if each.alive and each.shim_reaches and is_old(each)}
    for folder, version in old.items():
        with suppress(OSError):
            if folder and WAKE_SUMMARY.encode() in read_regular(file := f"{folder}/settings.json"):
                yield Notice(
                    f"Claude Code {version} may run none of the hooks in {file}, since it may not know the events of "
                    "the waking hooks. `gatewatch install` takes those out",
                    "alarm",
                )
