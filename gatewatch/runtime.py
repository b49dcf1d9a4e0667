"""Puts the engine together with the layers above it."""

import sqlite3
import time
from collections.abc import Callable

from gatewatch.config import Config
from gatewatch.control.upkeep import Upkeep
from gatewatch.engine.engine import Engine
from gatewatch.engine.extension import Extension
from gatewatch.history.retention import Retention
from gatewatch.paths import Paths
from gatewatch.supervisors.monitor import Monitor


def open_engine(
    paths: Paths, config: Config, read_only: bool = False, clock: Callable[[], float] = time.time
) -> Engine:
    def extensions(db: sqlite3.Connection) -> list[Extension]:
        return [kind(paths, config, db, read_only) for kind in (Upkeep, Monitor, Retention)]

    return Engine(paths, config, extensions, clock)
