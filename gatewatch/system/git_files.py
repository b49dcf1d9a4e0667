"""What git does with a file that a grant changes. Without git or a repository, the answer is always no."""

import os
import subprocess


def _git(file: str, *words: str) -> tuple[int, bytes]:
    """The last word is followed by the file's name."""
    folder, name = os.path.split(os.path.realpath(file))
    # The repository is the agent's to edit, and a monitor in its config is a program that git would run.
    command = ["git", "-C", folder, "-c", "core.fsmonitor=false", *words[:-1], words[-1] + name]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return 128, b""
    return done.returncode, done.stdout


def is_tracked(file: str) -> bool:
    return _git(file, "ls-files", "--error-unmatch", "./")[0] == 0


def could_be_added(file: str) -> bool:
    """It lies in a work tree, and is not ignored."""
    return _git(file, "check-ignore", "--quiet", "./")[0] == 1


def as_committed(file: str) -> bytes | None:
    status, content = _git(file, "cat-file", "blob", "HEAD:./")
    return None if status else content
