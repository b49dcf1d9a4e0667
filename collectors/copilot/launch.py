"""What a client's command line and environment say of its run."""

import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

_TRUSTING = ("COPILOT_ALLOW_ALL", "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS")
_SERVING = {"--acp", "--server", "--headless", "--stdio", "--ui-server"}


class Launch(NamedTuple):
    headless: bool = False
    serves: bool = False
    """Another program drives it, and may open more sessions in it at any moment."""
    trusts_folder: bool = False
    """It runs a project's hooks whatever `trustedFolders` says."""
    plugin_dirs: tuple[str, ...] = ()


def read_launch(arguments: Sequence[str], env: Mapping[str, str], cwd: str) -> Launch:
    words = [part for word in arguments[1:] for part in (word.split("=", 1) if word.startswith("--") else [word])]
    headless, serves = not {"-p", "--prompt"}.isdisjoint(words), not _SERVING.isdisjoint(words)
    # The terminal interface does not go on until the person has trusted the folder, if only for this once.
    asks = bool(arguments) and not (headless or serves)
    trusts = asks or "--trust-folder" in words or any(env.get(name) == "true" for name in _TRUSTING)
    folders = (folder for flag, folder in pairwise(words) if flag == "--plugin-dir")
    return Launch(headless, serves, trusts, tuple(os.path.normpath(os.path.join(cwd, each)) for each in folders))
