"""Scratch files need not outlast a power cut, and waiting for the disk takes longer than most tests do."""

import os

from gatewatch.store import database


def skip_syncs():
    prepare = database._prepare

    def prepare_unsynced(db):
        db.execute("PRAGMA synchronous = OFF")
        prepare(db)
        db.execute("PRAGMA synchronous = OFF")

    database._prepare, os.fsync = prepare_unsynced, lambda descriptor: None
