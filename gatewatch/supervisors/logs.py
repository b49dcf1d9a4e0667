"""What is known of why a daemon did or did not start."""

import sqlite3

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.supervisors import Logs
from gatewatch.paths import Paths
from gatewatch.store import outages
from gatewatch.supervisors.detached import log_tail
from gatewatch.supervisors.service import log_path, unit_of
from gatewatch.system import service_units

_STARTS = 20


def read_logs(paths: Paths, db: sqlite3.Connection, config: SupervisorConfig, lines: int) -> Logs:
    log, unit = log_path(paths, config), unit_of(paths, config)
    try:
        service = service_units.unit_status(unit, service_units.native_manager()) if unit else ""
    except GatewatchError as error:
        service = str(error)
    return Logs(outages.starts(db, config.name, _STARTS)[::-1], str(log), log_tail(log, lines), mask(service))
