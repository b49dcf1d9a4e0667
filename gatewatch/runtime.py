"""Puts the engine together with the layers above it."""

import sqlite3
import time
from collections.abc import Callable

from gatewatch.alerts.set_aside import SetAside
from gatewatch.config import Config
from gatewatch.control.upkeep import Upkeep
from gatewatch.engine.engine import Engine
from gatewatch.engine.extension import Extension
from gatewatch.history.pack_upkeep import Packing
from gatewatch.history.retention import Retention
from gatewatch.paths import Paths
from gatewatch.supervisors.monitor import Health, Monitor


def open_engine(
    paths: Paths, config: Config, read_only: bool = False, clock: Callable[[], float] = time.time
) -> Engine:
    health: Health = {}

    def extensions(db: sqlite3.Connection) -> list[Extension]:
        shared = (engine.paths, engine.config, db, read_only)
        return [Upkeep(*shared), Monitor(*shared, health), Retention(*shared), Packing(db), SetAside(engine.paths, db)]

    engine = Engine(paths, config, extensions, clock)
    return engine
