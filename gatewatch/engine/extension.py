"""How the layers above the engine add to a snapshot."""

from typing import Protocol

from gatewatch.model.snapshot import Snapshot


class Extension(Protocol):
    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        """Add grants, supervisors, notices or incidents.

        Runs on the engine's thread for every snapshot, so it must be cheap. It may wait for a slow
        answer only if `once`: a single command asks, and no later snapshot will bring the answer.
        """

    def close(self) -> None: ...
