"""Remembers which sessions ran in a container or out of sight. Nothing tells that once their process has gone."""

import sqlite3
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from gatewatch.model.process import Elsewhere, Presence
from gatewatch.store import index
from gatewatch.store.database import transaction
from gatewatch.system.namespaces import TOPMOST, namespace


class Whereabouts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.observer = namespace("pid").replace(TOPMOST, "")
        """A gatewatch in a container may use the host's database, and sees other things."""
        self._db, self._known = db, index.whereabouts(db, self.observer)

    def of(self, key: str, presence: Presence | None) -> Elsewhere | None:
        if presence and presence.alive and (presence.elsewhere or presence.client):
            return presence.elsewhere
        return self._known.get(key) or (presence.elsewhere if presence else None)

    def note(self, presences: Iterable[Presence]) -> None:
        self.keep({presence.session: self.of(presence.session, presence) for presence in presences})

    def keep(self, places: Mapping[str, Elsewhere | None]) -> None:
        # The way to a container's files ends with its process.
        lasting = {key: elsewhere and replace(elsewhere, root="") for key, elsewhere in places.items()}
        if changes := {key: elsewhere for key, elsewhere in lasting.items() if elsewhere != self._known.get(key)}:
            with transaction(self._db):
                for key, elsewhere in changes.items():
                    index.save_whereabouts(self._db, key, self.observer, elsewhere)
            self._known = {key: elsewhere for key, elsewhere in (self._known | changes).items() if elsewhere}
