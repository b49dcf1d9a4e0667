"""Signs, in its projects, that a client's folder is also used from a container."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gatewatch.system.files import read_regular

_CONTAINER_FILES = (".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/docker-compose.yml")


def project_signs(config_dir: Path, projects: Iterable[str]) -> Iterator[str]:
    for project in dict.fromkeys(filter(None, projects)):
        if project.startswith("/workspace") and not os.path.isdir(project):
            yield f"a session ran in {project}, which this machine lacks"
        for name in _CONTAINER_FILES:
            with suppress(OSError, ValueError):
                if os.fsencode(f"/{config_dir.name}") in read_regular(f"{project}/{name}", 1 << 20):
                    yield f"{project}/{name} names a {config_dir.name} folder"
