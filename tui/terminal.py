"""Makes sure that the dashboard has a terminal to draw on and to read keys from."""

import os

from gatewatch.errors import UsageError
from gatewatch.paths import Paths

_INSTEAD = "Use `gatewatch status` for a listing, or `gatewatch watch` to run unattended."


def require_terminal(paths: Paths) -> None:
    if not (os.isatty(1) and os.isatty(2)):
        raise UsageError(f"the dashboard needs a terminal for its output. {_INSTEAD}")
    if os.isatty(0) and "-" in map(str, paths.stream_logs):
        raise UsageError("`--stream-log -` reads standard input, which is the terminal; pipe a headless run into it")


def read_keys_from_terminal() -> None:
    """Textual reads descriptor 0. Call this once the engine has its own copy of a pipe there."""
    if os.isatty(0):
        return
    try:
        terminal = os.open("/dev/tty", os.O_RDWR)
    except OSError as error:
        raise UsageError(f"the dashboard has no terminal to read keys from ({error.strerror}). {_INSTEAD}") from None
    if terminal:
        os.dup2(terminal, 0)
        os.close(terminal)
