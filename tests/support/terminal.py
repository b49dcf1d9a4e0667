"""Runs a command with a terminal of its own, and gives all that reached it."""

import os
import subprocess
import sys
from contextlib import suppress

_TAKE_OVER = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def in_a_terminal(command, env):
    """The exit status and the text. It is the controlling terminal too, so /dev/tty leads there."""
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen:
        try:
            child = subprocess.Popen([sys.executable, "-c", _TAKE_OVER, *command], stdin=theirs, env=env)
        finally:
            os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux ends it with EIO.
            while data := screen.read(1 << 16):
                shown += data
        return child.wait(), shown.decode()
