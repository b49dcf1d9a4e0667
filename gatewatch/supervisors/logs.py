"""What is known of why a daemon did or did not start."""

import sqlite3

from msgspec import Struct

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.supervisors import Start
from gatewatch.paths import Paths
from gatewatch.store import outages
from gatewatch.supervisors.detached import log_tail
from gatewatch.supervisors.service import log_path, unit_of
from gatewatch.supervisors.wording import start_line
from gatewatch.system import service_units

_STARTS = 20


class Logs(Struct):
    starts: list[Start]
    """Oldest first."""
    file: str
    output: str
    service: str
    """The service manager's account."""

    def lines(self, now: float) -> list[str]:
        lines = ["Starts" if self.starts else "gatewatch has not tried to start it."]
        for start in self.starts:
            lines.append(f"  {start_line(start, now)}")
            lines += [f"    {line}" for line in start.output.splitlines() if start.result == "failed"]
        for title, text in (("Service", self.service), (f"Output, from {self.file}", self.output)):
            lines += ["", title, *(f"  {line}" for line in text.splitlines())] if text else []
        return lines


def read_logs(paths: Paths, db: sqlite3.Connection, config: SupervisorConfig, lines: int) -> Logs:
    log, unit = log_path(paths, config), unit_of(paths, config)
    try:
        service = service_units.unit_status(unit, service_units.native_manager()) if unit else ""
    except GatewatchError as error:
        service = str(error)
    return Logs(outages.starts(db, config.name, _STARTS)[::-1], str(log), log_tail(log, lines), mask(service))
