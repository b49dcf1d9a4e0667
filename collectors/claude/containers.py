"""Signs that a config folder is also used from a container or another machine."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from gatewatch.collectors.claude.namespaces import Origin
from gatewatch.collectors.containers import project_signs
from gatewatch.collectors.records import text_field
from gatewatch.system.files import read_regular


def container_signs(config_dir: Path, projects: Iterable[str]) -> Iterator[str]:
    """Each as a phrase. `projects` are those of the folder's sessions."""
    yield from (sign for sign, _ in registered_elsewhere(config_dir))
    yield from project_signs(config_dir, projects)


def registered_elsewhere(config_dir: Path) -> Iterator[tuple[str, list[int]]]:
    """A phrase for each such client, with the processes here that may be it."""
    for file in config_dir.glob("sessions/[0-9]*.json"):
        with suppress(OSError, ValueError, TypeError):
            record = orjson.loads(read_regular(file, 1 << 20))
            origin = Origin.of(record | {"pid": int(file.stem)})
            pids = origin.processes()
            if origin.place() in ("nearby", "far") or pids not in ([], [origin.pid]):
                yield f"a client in {text_field(record, 'cwd')} is registered from another process table", pids
