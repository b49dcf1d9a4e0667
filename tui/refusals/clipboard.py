"""Copies through the desktop's own program, for terminals that ignore OSC 52."""

import contextlib
import os
import shutil
import subprocess

# Each program, with the variable that shows that its desktop is there.
_COPIERS = {("pbcopy",): "HOME", ("wl-copy",): "WAYLAND_DISPLAY", ("xclip", "-selection", "clipboard"): "DISPLAY"}


def copy_on_desktop(text: str) -> None:
    for command, variable in _COPIERS.items():
        if os.environ.get(variable) and shutil.which(command[0]):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                quiet = subprocess.DEVNULL
                subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=3, check=False)
            return
