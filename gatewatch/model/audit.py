"""A row of the audit trail."""

from msgspec import Struct

CALL = "call"
"""The action of a row for one hook call under a grant."""
CLOSE = "close"
"""The action of a row for a grant's end. Its result is `expired`, `revoked`, `used` or `withdrawn`."""
RECHECK = "recheck"
"""The action of a row that says that a grant's change to a file has come back after its end."""
FOLLOW_UPS = (CALL, CLOSE, RECHECK)
"""The actions of all a grant's rows but the one that made it."""
FILE_RESTORED = "the change to the file was undone"
"""The detail of a `close` row where the shim had no part, so that no log shows what got through."""
FILE_NOT_RESTORED = "the change to the file is not seen to be undone"


class AuditEntry(Struct):
    id: int
    time: float
    actor: str
    action: str
    session: str
    """Empty if it concerns none or all; several ids are joined by spaces."""
    target: str
    reason: str
    result: str
    """Of an action: `pending`, `applied`, `shown`, `no effect`, `failed` or `refused`."""
    detail: str
    grant: str
    host: str | None = None
    """None for this machine."""
    mark: str = ""
    """The same whichever host reads the row, so that a trail which two hosts share counts once."""
