"""A detached process that undoes one grant on time, where the shim cannot do that by itself."""

import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from gatewatch.control.grants import journal
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import every_means, means_of
from gatewatch.control.grants.open_close import close_grant
from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths
from gatewatch.store.database import connect
from gatewatch.system.files import locked

_TICK = 0.25
_RETRY = 2.0


def _step(paths: Paths, first: Entry) -> bool:
    """True when nothing is left to do."""
    try:
        entry = journal.load(paths, first.grant.id)
        lost = not paths.journal_dir.is_dir()
    except ValueError:
        entry, lost = None, True
    if entry is None:
        if lost:
            means_of(paths, first).undo(first)
        return True
    due = journal.is_due(entry, time.time())
    if due or means_of(paths, entry).has_lapsed(entry):
        with locked(paths.journal_dir):
            if not (entry := journal.load(paths, first.grant.id)):
                return True
            if due:
                means_of(paths, entry).undo(entry)  # The database may keep us waiting.
                with closing(connect(paths.database)) as db:
                    close_grant(paths, db, entry, "expired", None)
            elif not entry.ending and means_of(paths, entry).has_lapsed(entry):  # The wait may have been long.
                means_of(paths, entry).open(entry)
    return due


def main(encoded_paths: str, grant_id: str) -> None:
    paths = msgspec.json.decode(encoded_paths, type=Paths, dec_hook=lambda _, text: Path(text))
    entry = journal.load(paths, grant_id)
    every_means(paths)  # Loaded now, since an upgrade may take this code away before the grant ends.
    if entry is None or os.fork():
        return
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    while True:
        time.sleep(_TICK)
        with suppress(OSError, ValueError, GatewatchError):
            if _step(paths, entry):
                return
            continue
        time.sleep(_RETRY)


if __name__ == "__main__":
    main(*sys.argv[1:])
