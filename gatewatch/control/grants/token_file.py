"""A gate's own bypass file. grants.sh places and takes it by the same steps."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from gatewatch.model.grants import Grant
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, read_regular

_LONGEST_HOOK = 600


def busy_folder(paths: Paths) -> Path:
    return paths.data_dir / "busy"


def token_key(token: str) -> str:
    return hashlib.sha256(os.fsencode(token)).hexdigest()[:16]


def _placed(paths: Paths, token: str) -> Path:
    """While this exists, the file at `token` is gatewatch's."""
    return busy_folder(paths) / f"{token_key(token)}.placed"


def _kept(token: str) -> str:
    return f"{token}.gatewatch-kept"


def token_text(grant: Grant) -> bytes:
    return f"{grant.reason or 'Bypassed by the operator'}\n".encode()


def is_token_of(path: str, grant: Grant) -> bool:
    with suppress(OSError):
        return read_regular(path, len(token_text(grant)) + 1) == token_text(grant)
    return False


def write_token(path: Path, grant: Grant) -> None:
    """Dated ahead, so that it is newer than any file that the gate refreshes before it looks."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(token_text(grant))
    ahead = int(grant.expires) + _LONGEST_HOOK
    os.utime(path, (ahead, ahead))


def place_token(paths: Paths, token: str, grant: Grant) -> None:
    """A file that is already there is kept beside it."""
    if _placed(paths, token).exists() and os.path.lexists(token):
        return
    if os.path.lexists(token):
        os.replace(token, _kept(token))
    private_dir(busy_folder(paths))
    _placed(paths, token).touch(0o600)
    Path(token).parent.mkdir(parents=True, exist_ok=True)
    write_token(Path(token), grant)


def take_token(paths: Paths, token: str, moved_to: str) -> None:
    """`moved_to` is the token's path now, which differs if its project has been renamed."""
    if _placed(paths, token).exists():
        for path in (token, moved_to):
            Path(path).unlink(missing_ok=True)
        _placed(paths, token).unlink(missing_ok=True)
    if os.path.lexists(_kept(moved_to)) and not os.path.lexists(moved_to):
        os.replace(_kept(moved_to), moved_to)
