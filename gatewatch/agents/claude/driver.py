"""Claude Code runs each shell hook through the shim, and reloads its settings while it runs."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.agents.claude.shim import offers as shim
from gatewatch.agents.claude.shim.files import installations
from gatewatch.agents.claude.shim.status import ShimStatus, shim_status, veto_warning
from gatewatch.agents.claude.shim.upkeep import ShimUpkeep
from gatewatch.collectors.base import Collector, HookLog
from gatewatch.collectors.claude.collector import ClaudeCollector
from gatewatch.collectors.claude.containers import container_signs
from gatewatch.collectors.claude.debug_log import DebugLog
from gatewatch.collectors.claude.formats import HeadlessFormat, TranscriptFormat
from gatewatch.collectors.claude.headless import HeadlessCollector
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.collectors.standard_input import StandardInput
from gatewatch.control import requests
from gatewatch.control.driver import Driver
from gatewatch.control.plan import Context, Plan
from gatewatch.detect.advice import or_stop
from gatewatch.detect.attribution import suspects
from gatewatch.events import Refused, ToolCall
from gatewatch.model.checks import Check
from gatewatch.model.session import Gate, Offers, Session
from gatewatch.model.setup import HookDef
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths

if TYPE_CHECKING:
    from gatewatch.control.grants.bypass import GateToOpen
    from gatewatch.control.grants.disable import Switch
    from gatewatch.control.grants.means import Means
    from gatewatch.control.grants.steps import Step
    from gatewatch.control.hook_runner import HookVerdict


class ClaudeDriver(Driver):
    formats = (TranscriptFormat(), HeadlessFormat())
    has_shim = True
    replayable_forms = ("shell", "exec", "http")
    _latest: tuple[Session, ShimStatus] | None = None

    def collector(self, folder: Path) -> Collector:
        switches = [each.off_switch[0] for each in self.config.supervisor if each.off_switch]
        return ClaudeCollector(folder, self.paths.managed_dir, switches)

    def stream_collectors(self, files: list[Path], piped: StandardInput | None) -> list[Collector]:
        return [HeadlessCollector(files, piped)]

    def hook_logs(self) -> list[HookLog]:
        return [ShimLog(self.paths), *map(DebugLog, self.paths.claude_dirs)]

    def installed_folders(self) -> Iterable[Path]:
        return installations(self.paths)

    @cached_property
    def _upkeep(self) -> ShimUpkeep:
        return ShimUpkeep(self.paths)

    def keep_up(self, snapshot: Snapshot) -> None:
        self._upkeep.enrich(snapshot)

    def checks(self, context: Context, project: str) -> Iterator[Check]:
        from gatewatch.agents.claude.checks import folder_checks, session_checks

        for collector in self.collectors():
            yield from folder_checks(context, collector, project)
        for session in context.snapshot.sessions:
            yield from session_checks(context, session) if session.shim_reaches else ()

    def _shim_status(self, session: Session) -> ShimStatus:
        """Remembered, since each of a session's gates asks."""
        if self._latest is None or self._latest[0] is not session:
            self._latest = session, shim_status(self.paths, session)
        return self._latest[1]

    def offers(self, session: Session) -> Offers:
        found = super().offers(session)
        found["end-turn"] = found["end-turn"] or shim.why_not_end_turn(self.paths, session)
        if not (found["note"] or shim.carriers(self.paths, session, shim.HEARD_EVENTS)):
            found["note"] = shim.no_carrier(session)
        return found

    def gate_offers(self, session: Session, gate: Gate) -> Offers:
        found, hook = super().gate_offers(session, gate), gate.definition
        if hook and not (hook.form == "shell" and hook.event in shim.EXPLAINED_EVENTS):
            found["explain"] = found["explain"] or shim.no_carrier(session)
        return found

    def no_means(self, session: Session, hook: HookDef, token: str) -> str:
        if hook.form == "shell":
            return self.out_of_reach(session, "bypass")
        if token or hook.scope in ("user", "project", "local"):
            return ""
        origin = f"the plugin {hook.plugin}" if hook.plugin else hook.source
        return (
            f"the shim cannot reach {hook.form} hooks, and a running client does not reload hooks from {origin}; "
            f"mend the hook and resume the session, or give it a `token` in a [[gate]] block{or_stop(session)}"
        )

    def out_of_reach(self, session: Session, action: str) -> str:
        state, cause = self._shim_status(session)
        if state == "unreachable":
            return super().out_of_reach(session, action)
        return f"{action} would have no effect on {session.title}: {cause}" if state == "overridden" else ""

    def unready(self, session: Session) -> str:
        state, cause = self._shim_status(session)
        return cause + ("; run `gatewatch install`" if state in ("absent", "missing") else "")

    def doubt(self, session: Session) -> str:
        return self._shim_status(session).cause or veto_warning(session)

    def how_to_name(self, session: Session, gate: Gate) -> str:
        return shim.how_to_name(suspects(session.setup.hooks, gate), not self.out_of_reach(session, "install"))

    def plan_setup(self, context: Context, request: requests.Install | requests.Uninstall) -> Plan:
        from gatewatch.agents.claude.nudges.install import plan_with_nudges
        from gatewatch.agents.claude.shim.install import plan_uninstall

        if isinstance(request, requests.Install):
            return plan_with_nudges(context)
        return plan_uninstall(context, request.everywhere)

    def plan_offered(self, context: Context, session: Session, request: requests.SessionRequest) -> Plan:
        from gatewatch.agents.claude.shim import turns

        match request:
            case requests.EndTurn(reason=reason):
                return turns.plan_end_turn(context, session, reason)
            case requests.Note(text=text, gate=gate):
                return turns.plan_note(context, session, text, gate)
        return super().plan_offered(context, session, request)

    @staticmethod
    def means(paths: Paths) -> "list[Means]":
        from gatewatch.agents.claude.removal import SettingsRemoval
        from gatewatch.agents.claude.shim.means import Shim

        return [Shim(paths), SettingsRemoval(paths)]

    def bypass_step(self, target: "GateToOpen") -> "Step":
        from gatewatch.agents.claude import steps

        if target.hook.form == "shell":
            return steps.through_shim(target)
        return target.by_token_file() if target.token else steps.by_removal(target)

    def switch(self, hook: HookDef) -> "Switch | None":
        from gatewatch.agents.claude.steps import switch_off

        return switch_off if hook.form == "shell" else None

    def blank_variable(self, file: Path, name: str) -> None:
        from gatewatch.agents.claude.settings_edit import edit_settings

        edit_settings(self.paths, file, lambda settings: settings.put(("env",), name, ""))

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.agents.claude.replay import replay
        from gatewatch.collectors.claude.hook_input import hook_input

        given = hook_input(session, gate.subagent, refusal)
        return partial(replay, session, given) if given else None

    def container_signs(self, folder: Path, projects: Iterable[str]) -> Iterator[str]:
        return container_signs(folder, projects)
