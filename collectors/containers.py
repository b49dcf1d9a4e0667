"""Tells whether a client runs in a container, by its process or else by signs in its project.

A sign has to be seen while it lasts. A container's session that began and ended between two looks is taken for one of
this machine, with the settings at its project's path. A client that is killed before any look is known to have died
only if its container has the host's /etc/machine-id.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from gatewatch.collectors.container_names import container_name
from gatewatch.model.process import Elsewhere
from gatewatch.system.file_view import FileView
from gatewatch.system.files import read_regular
from gatewatch.system.namespaces import pids_of, root_of, shares_namespace
from gatewatch.system.processes import environment, working_folder
from gatewatch.text import encodable

_CONTAINER_FILES = (".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/docker-compose.yml")


class ClientFolder(NamedTuple):
    """A config folder, and how its client finds it."""

    path: str
    variable: str
    default: str
    """Below the home folder. A project has a folder of that name too."""
    variable_is_home: bool = False
    """`variable` names the folder that holds `default`."""

    def named_by(self, env: dict[str, str], cwd: str) -> str:
        given = env.get(self.variable)
        if self.variable_is_home or not given:
            given = f"{given or env.get('HOME') or os.path.expanduser('~')}/{self.default}"
        return os.path.normpath(os.path.join(cwd, given))


def container_of(process: psutil.Process, project: str, folder: ClientFolder) -> Elsewhere | None:
    """None if its pids and paths are ours. A service with a private /tmp has mounts of its own, and is no container."""
    pid = process.pid
    root, nested = root_of(pid), len(pids_of(pid)) > 1
    if not nested and (not root or (shares_namespace("mnt", pid) and FileView(root).shares("/"))):
        return None
    env = environment(process)
    view, inner = FileView(root), folder.named_by(env, working_folder(process))
    same_project = bool(project) and view.shares(project) and view.shares(f"{project}/{folder.default}")
    if not nested and view.shares("/") and view.shares(inner) and (same_project or not project):
        return None
    shared = tuple(map(encodable, (folder.path, project) if same_project else (folder.path,)))
    name = container_name(pid, view, env)
    if not (root and env):
        return Elsewhere(name, shared=shared)
    return Elsewhere(name, "", root, shared, encodable(env.get("HOME", "")), encodable(inner))


def out_of_sight(cause: str, config_dir: str, container: str = "") -> Elsewhere:
    sentence = f"{cause}, so its transcript's activity is all that is known."
    return Elsewhere(container, sentence, shared=(encodable(config_dir),))


def is_container_path(project: str) -> bool:
    """One where dev containers put a project, and this machine has none."""
    return project.startswith("/workspace") and not os.path.isdir(project)


def project_signs(config_dir: Path, projects: Iterable[str]) -> Iterator[str]:
    for project in dict.fromkeys(filter(None, projects)):
        if is_container_path(project):
            yield f"a session ran in {project}, which this machine lacks"
        for name in _CONTAINER_FILES:
            with suppress(OSError, ValueError):
                if os.fsencode(f"/{config_dir.name}") in read_regular(f"{project}/{name}", 1 << 20):
                    yield f"{project}/{name} names a {config_dir.name} folder"
