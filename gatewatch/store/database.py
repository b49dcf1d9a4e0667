"""Opens the state database. Whatever is wrong with the file, the caller gets a database that works."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakValueDictionary

from gatewatch.store.migrations import NewerSchemaError, is_current, migrate
from gatewatch.system.files import locked

LOCK_WAIT = 10.0
_RETRY_FILE_AFTER = 60
_TELL_OF_RECOVERY_FOR = 24 * 3600
_LARGEST_COPY = 64 << 20
_DAMAGE_WITH_NO_CODE = (
    "Could not decode to UTF-8", "unsupported file format", "invalid fts5 file format",
    "no such table: recoveries", "no such table: refusal", "no such table: main.unmasked",
    "no such table: main.refusal", "no such table: main.unpack",
)  # fmt: skip
_FAULTS = {
    sqlite3.SQLITE_BUSY: "is locked by another process",
    sqlite3.SQLITE_LOCKED: "is locked by another process",
    sqlite3.SQLITE_PROTOCOL: "is locked by another process",
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_PERM: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened for writing",
    sqlite3.SQLITE_IOERR: "cannot be written (I/O error; the disk may be full)",
}


class _Database(sqlite3.Connection):
    path: Path
    inode = 0
    fault = ""
    """Why this is a stand-in in memory."""
    memory_name = ""
    recovery: tuple[float, str] | None = None
    tried_file = 0.0

    def close(self) -> None:
        if self.fault and _stand_ins.get(self.path) is self:
            del _stand_ins[self.path]
        super().close()


# While a process works from memory, all its threads must see the same rows.
_stand_ins: WeakValueDictionary[Path, _Database] = WeakValueDictionary()


def connect(path: Path) -> sqlite3.Connection:
    """A connection in autocommit mode. Use it from one thread at a time."""
    if first := _stand_ins.get(path):
        return _fully_masked(_open_memory(path, first.fault, first.memory_name))
    try:
        inode = _inode(path)
        try:
            return _fully_masked(_open_file(path, LOCK_WAIT))
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        recover(path, inode)
        return _fully_masked(_open_file(path, LOCK_WAIT))
    except (sqlite3.Error, OSError, NewerSchemaError) as error:
        if isinstance(error, sqlite3.Error) and not is_fault(error):
            raise
        return _stand_in(path, error)


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def notices(db: sqlite3.Connection) -> list[str]:
    """What the operator should know about this database. Runs no query."""
    if not isinstance(db, _Database):
        return []
    found = [db.recovery[1]] if db.recovery and time.time() - db.recovery[0] < _TELL_OF_RECOVERY_FOR else []
    if db.fault:
        found.append(f"The database {db.path} {db.fault}. Watching goes on in memory, and nothing is saved.")
    return found


def in_memory(db: sqlite3.Connection) -> bool:
    """Whether what is written here will be lost, and is hidden from other processes."""
    return isinstance(db, _Database) and bool(db.fault)


def is_damage(error: BaseException) -> bool:
    if _code(error) <= sqlite3.SQLITE_ERROR and isinstance(error, sqlite3.Error):
        return str(error).startswith(_DAMAGE_WITH_NO_CODE)
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_fault(error: BaseException) -> bool:
    """Whether the file or its disk is to blame, and not the query. `reopen` deals with these."""
    return is_damage(error) or _code(error) in _FAULTS


def reopen(db: sqlite3.Connection, path: Path, error: BaseException | None = None) -> sqlite3.Connection:
    """Close `db` and return its successor, after a fault or once it is `outdated`. The rows may differ."""
    db.close()
    if error is None:
        return connect(path)
    if is_damage(error):
        try:
            recover(path, db.inode if isinstance(db, _Database) else 0)
            return connect(path)
        except (sqlite3.Error, OSError) as failure:
            error = failure
    return _stand_in(path, error)


def outdated(db: sqlite3.Connection) -> bool:
    """Whether the file was replaced under this connection, or can be written again. Cheap enough for each tick."""
    if not isinstance(db, _Database):
        return False
    if not db.fault:
        return _inode(db.path) != db.inode
    if time.monotonic() - db.tried_file < _RETRY_FILE_AFTER:
        return False
    db.tried_file = time.monotonic()
    try:
        with contextlib.closing(_open_file(db.path, wait=0)) as probe, transaction(probe):
            probe.execute(f"PRAGMA user_version = {probe.execute('PRAGMA user_version').fetchone()[0]}")
        room = os.statvfs(db.path)
    except (sqlite3.Error, OSError, NewerSchemaError):
        return False
    return room.f_bavail * room.f_frsize > _LARGEST_COPY


def recover(path: Path, damaged_inode: int = 0) -> None:
    """Set a damaged database aside and rebuild it, unless another process has just done so.

    A caller that met the damage gives the file's inode. Without one, the whole file is checked first.
    """
    from gatewatch.store import salvage

    with locked(path.parent, LOCK_WAIT * 6):
        found = _inode(path)
        if found and (found == damaged_inode if damaged_inode else not salvage.is_sound(path)):
            salvage.rebuild(path)


def _open_file(path: Path, wait: float) -> _Database:
    with locked(path.parent, wait):
        # Never opened here if it exists: closing any descriptor of a file drops this process's locks on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "it is read-only")
        db = _open(path, str(path), wait)
        try:
            _prepare(db)
        except BaseException:
            db.close()
            raise
    return db


def _prepare(db: _Database) -> None:
    db.inode = _inode(db.path)
    is_current(db)  # Raises for a newer schema, before anything is changed.
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA secure_delete = ON")
    db.execute(f"PRAGMA journal_size_limit = {16 << 20}")
    migrate(db)
    db.recovery = db.execute("SELECT time, notice FROM recoveries ORDER BY time DESC").fetchone()


def _fully_masked(db: _Database) -> _Database:
    """What this connection writes is masked already, so it alone is exempt from being noted in `unmasked`."""
    try:
        db.execute("CREATE TEMP TRIGGER own_rows BEFORE INSERT ON main.unmasked WHEN new.place NOT GLOB '~*' "
                   "BEGIN SELECT RAISE(IGNORE); END")  # fmt: skip
        if db.execute("SELECT 1 FROM unmasked").fetchone():
            from gatewatch.store.remasking import remask

            remask(db)
    except BaseException:
        db.close()
        raise
    return db


def _open(path: Path, name: str, wait: float) -> _Database:
    db = sqlite3.connect(
        name,
        timeout=wait,
        isolation_level=None,
        check_same_thread=False,
        factory=_Database,
        uri=name.startswith("file:"),
    )
    db.path = path
    return db


def _open_memory(path: Path, fault: str, name: str = "") -> _Database:
    name = name or f"file:/{os.urandom(8).hex()}?vfs=memdb"
    db = _open(path, name, LOCK_WAIT)
    db.fault, db.memory_name, db.tried_file = fault, name, time.monotonic()
    return db


def _stand_in(path: Path, error: BaseException) -> _Database:
    db = _open_memory(path, _describe(error))
    if not _copy(path, db.memory_name):
        db.close()
        db = _open_memory(path, _describe(error))
    migrate(db)
    _stand_ins[path] = _fully_masked(db)
    return db


def _copy(path: Path, name: str) -> bool:
    """Fill a stand-in with the saved history, if that can be read and is small enough to hold."""
    # Reading a WAL database takes a lock and a writable folder; `immutable` needs neither.
    for option in ("mode=ro", "immutable=1"):
        with contextlib.suppress(sqlite3.Error, OSError, NewerSchemaError):
            if path.stat().st_size > _LARGEST_COPY:
                break
            with contextlib.closing(
                sqlite3.connect(f"{path.absolute().as_uri()}?{option}", timeout=0.2, uri=True)
            ) as source:
                is_current(source)
                source.execute("VACUUM INTO ?", (name,))
            return True
    return False


def _describe(error: BaseException) -> str:
    if isinstance(error, NewerSchemaError):
        return f"was written by a newer gatewatch ({error}) and is left alone; upgrade gatewatch to use it"
    if isinstance(error, OSError):
        return f"cannot be written ({error.strerror or error})"
    return _FAULTS.get(_code(error), f"is damaged and could not be rebuilt ({error})")


def _code(error: BaseException) -> int:
    return (getattr(error, "sqlite_errorcode", None) or 0) & 0xFF


def _inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except OSError:
        return 0
