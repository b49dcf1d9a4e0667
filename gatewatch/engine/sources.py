"""Makes the collectors and hook logs that the paths and the config name."""

from pathlib import Path

from gatewatch.collectors.base import Collector, HookLog
from gatewatch.collectors.claude.collector import ClaudeCollector
from gatewatch.collectors.claude.debug_log import DebugLog
from gatewatch.collectors.claude.headless import HeadlessCollector, StandardInput
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.collectors.user_logs import UserLog
from gatewatch.config import Config
from gatewatch.paths import Paths


class Sources:
    def __init__(self, paths: Paths, config: Config) -> None:
        switches = [entry.disable_env.partition("=")[0] for entry in config.supervisor if entry.disable_env]
        self.collectors: list[Collector] = [
            *(ClaudeCollector(folder, paths.managed_dir, switches) for folder in paths.claude_dirs),
            *(CodexCollector(folder) for folder in paths.codex_dirs),
        ]
        self.standard_input = StandardInput() if Path("-") in paths.stream_logs else None
        if paths.stream_logs:
            files = [log for log in paths.stream_logs if log != Path("-")]
            self.collectors.append(HeadlessCollector(files, self.standard_input))
        self.logs: list[HookLog] = [
            ShimLog(paths),
            *(DebugLog(folder) for folder in paths.claude_dirs),
            *(UserLog(log, paths.config_file.parent) for log in config.hook_log),
        ]
        self.searched = [str(path) for path in (*paths.claude_dirs, *paths.codex_dirs, *paths.stream_logs)]

    def roots(self) -> list[str]:
        sources: list[Collector | HookLog] = [*self.collectors, *self.logs]
        return [root for source in sources for root in source.roots()]

    def close(self) -> None:
        if self.standard_input:
            self.standard_input.close()
