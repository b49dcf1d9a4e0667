"""Makes the collectors and hook logs that the paths and the config name."""

from pathlib import Path

from gatewatch.agents.registry import driver_among, drivers
from gatewatch.collectors.base import Collector, HookLog
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.collectors.standard_input import StandardInput
from gatewatch.collectors.user_logs import UserLog
from gatewatch.config import Config
from gatewatch.engine.other_folders import OtherFolders
from gatewatch.model.session import Session
from gatewatch.paths import Paths


class Sources:
    def __init__(self, paths: Paths, config: Config, piped: StandardInput | None = None) -> None:
        self._paths, self._config, clients = paths, config, drivers(paths, config)
        self.collectors = [collector for driver in clients for collector in driver.collectors()]
        self.searched = [each.config_dir for each in self.collectors] + [str(log) for log in paths.stream_logs]
        self.standard_input = (piped or StandardInput()) if Path("-") in paths.stream_logs else None
        for driver in clients if paths.stream_logs else ():
            files = [log for log in paths.stream_logs if log != Path("-")]
            self.collectors += driver.stream_collectors(files, self.standard_input)
        self._offering = drivers(paths, config)
        self.other_folders = OtherFolders(paths, {driver.agent: driver.collector for driver in clients})
        self.logs: list[HookLog] = [ShimLog(paths), *(log for driver in clients for log in driver.hook_logs())]
        self.logs += [UserLog(log, paths.config_file.parent) for log in config.hook_log]

    def add_offers(self, session: Session) -> None:
        driver_among(self._offering, session).add_offers(session)

    def look_afresh(self) -> None:
        """What a driver has found out for one session serves the others, but only until the next pass."""
        self._offering = drivers(self._paths, self._config)

    def roots(self) -> list[str]:
        sources: list[Collector | HookLog] = [*self.collectors, *self.logs]
        return [root for source in sources for root in source.roots()]

    def close(self) -> None:
        if self.standard_input:
            self.standard_input.close()
