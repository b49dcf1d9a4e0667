"""How the layers above the engine add to a snapshot."""

from typing import Protocol

from gatewatch.model.snapshot import Snapshot


class Extension(Protocol):
    def enrich(self, snapshot: Snapshot) -> None:
        """Add grants, supervisors, notices or incidents.

        Runs on the engine's thread for every snapshot, so it must be cheap and must not wait.
        """

    def close(self) -> None: ...
