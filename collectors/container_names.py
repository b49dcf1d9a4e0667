"""What a person calls the container of a process. No container engine is asked."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from gatewatch.model.process import UNNAMED
from gatewatch.system.file_view import FileView
from gatewatch.system.files import read_regular
from gatewatch.system.namespaces import hostname_of, shares_namespace


def container_name(pid: int, view: FileView, env: Mapping[str, str]) -> str:
    """The container chooses most of these, so only a plain one is taken."""
    names = (name for name in _names(pid, view, env) if name != os.uname().nodename)
    return next((name for name in names if re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII)), UNNAMED)


def _names(pid: int, view: FileView, env: Mapping[str, str]) -> Iterator[str]:
    yield from re.findall(r'(?m)^name="(.*)"$', _own_text(view, "/run/.containerenv"))  # Podman's
    if view.root and not shares_namespace("uts", pid):
        yield hostname_of(pid) or env.get("HOSTNAME") or _own_text(view, "/etc/hostname")
    if (group := _text(f"/proc/{pid}/cgroup")) != _text("/proc/self/cgroup"):
        yield from re.findall(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", group)[-1:]


def _own_text(view: FileView, path: str) -> str:
    return "" if view.shares(path) else _text(view.locate(path))


def _text(path: str) -> str:
    with suppress(OSError):
        return read_regular(path, 4096).decode(errors="replace").strip()
    return ""
