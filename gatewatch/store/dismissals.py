"""The finished sessions that the operator has put away, each with the time of its last record then."""

from contextlib import suppress
from pathlib import Path

import msgspec

from gatewatch.model.session import Session
from gatewatch.paths import Paths
from gatewatch.system.files import locked, read_regular, write_atomically

_KEPT = 5000


def file_of(paths: Paths) -> str:
    return f"{paths.state_dir}/dismissed.json"


def mark_of(session: Session) -> float:
    return max([session.last_activity, *(each.last_activity for each in session.subagents)])


def read(paths: Paths) -> dict[str, float]:
    """A file that is damaged hides nothing."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(read_regular(file_of(paths)), type=dict[str, float])
    return {}


def save(paths: Paths, session: Session, dismissed: bool) -> None:
    with locked(paths.state_dir / "dismissal-lock"):
        marks = [pair for pair in read(paths).items() if pair[0] != session.id]
        marks += [(session.id, mark_of(session))] * dismissed
        write_atomically(Path(file_of(paths)), msgspec.json.encode(dict(marks[-_KEPT:])))
