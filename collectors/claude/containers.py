"""Signs that a config folder is also used from a container or another machine."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from gatewatch.collectors.claude.namespaces import outer_pid, place_of
from gatewatch.collectors.containers import project_signs
from gatewatch.collectors.records import text_field
from gatewatch.system.files import read_regular


def container_signs(config_dir: Path, projects: Iterable[str]) -> Iterator[str]:
    """Each as a phrase. `projects` are those of the folder's sessions."""
    for file in config_dir.glob("sessions/[0-9]*.json"):
        with suppress(OSError, ValueError, AttributeError):
            record = orjson.loads(read_regular(file, 1 << 20))
            place = place_of(text_field(record, "pidDomain"))
            if outer_pid(int(file.stem), text_field(record, "procStart")) if place == "unknown" else place != "here":
                yield f"a client in {text_field(record, 'cwd')} is registered from another process table"
    yield from project_signs(config_dir, projects)
