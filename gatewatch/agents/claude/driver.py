"""Claude Code runs each shell hook through the shim, and reloads its settings while it runs."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.agents.claude.relaunch.flags import for_a_terminal
from gatewatch.agents.claude.relaunch.launches import read_launch, why_not_relaunch
from gatewatch.agents.claude.relaunch.upkeep import LaunchUpkeep
from gatewatch.agents.claude.shim import offers as shim
from gatewatch.agents.claude.shim.files import installations
from gatewatch.agents.claude.shim.health import shim_alarms
from gatewatch.agents.claude.shim.status import ShimStatus, may_stay_unshimmed, shim_status, veto_warning
from gatewatch.agents.claude.wake.health import old_client_alarms
from gatewatch.agents.claude.wake.offers import unwakeable
from gatewatch.collectors.base import Collector, HookLog, Record
from gatewatch.collectors.claude.collector import ClaudeCollector
from gatewatch.collectors.claude.containers import container_signs
from gatewatch.collectors.claude.debug_log import DebugLog
from gatewatch.collectors.claude.formats import HeadlessFormat, TranscriptFormat
from gatewatch.collectors.claude.headless import HeadlessCollector
from gatewatch.collectors.claude.prompt_files import has_files
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.standard_input import StandardInput
from gatewatch.control import elsewhere, requests
from gatewatch.control.driver import Driver
from gatewatch.control.offers import futile, over, refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim.carriers import carriers, in_background, no_carrier
from gatewatch.detect.attribution import suspects
from gatewatch.detect.ways_out import or_stop
from gatewatch.errors import GatewatchError
from gatewatch.events import Refused, ToolCall
from gatewatch.hook_events import HOOK_EVENTS, holds
from gatewatch.model.checks import Check
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Offers
from gatewatch.model.session import Session
from gatewatch.model.setup import SHIM_CHECK, HookDef, Setup
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign
from gatewatch.text import encodable

if TYPE_CHECKING:
    from gatewatch.control.grants.bypass import GateToOpen
    from gatewatch.control.grants.disable import Switch
    from gatewatch.control.grants.means import Means
    from gatewatch.control.grants.steps import Step
    from gatewatch.control.hook_verdict import HookVerdict

_RELOADED = ("user", "project", "local")
"""The scopes whose files a running client reads again."""


def _note_wakes(session: Session, offers: Offers) -> bool:
    process = session.process
    return session.state == "idle" and process is not None and not process.headless and not offers["resume"]


class ClaudeDriver(Driver):
    formats = (TranscriptFormat(), HeadlessFormat())
    has_shim = True
    replayable_forms = ("shell", "exec", "http")
    replayable_events = (
        *(name for name in HOOK_EVENTS if holds(name) != "other" and name != "WorktreeCreate"),
        "PreCompact",
    )
    _latest: tuple[Session, ShimStatus] | None = None

    def collector(self, folder: Path) -> Collector:
        switches = [each.off_switch[0] for each in self.config.supervisor if each.off_switch]
        return ClaudeCollector(folder, self.paths.managed_dir, switches, self.paths.data_dir)

    def stream_collectors(self, files: list[Path], piped: StandardInput | None) -> list[Collector]:
        return [HeadlessCollector(files, piped)]

    def hook_logs(self) -> list[HookLog]:
        return [*map(DebugLog, self.paths.claude_dirs)]

    def installed_folders(self) -> Iterable[Path]:
        return installations(self.paths)

    @cached_property
    def _readers(self) -> list[SettingsReader]:
        return [SettingsReader(folder, self.paths.managed_dir) for folder in self.paths.claude_dirs]

    def user_setups(self) -> list[Setup]:
        return [reader.setup("", None) for reader in self._readers]

    @cached_property
    def _launches(self) -> LaunchUpkeep:
        return LaunchUpkeep(self.paths, self.agent.name)

    def keep_up(self, snapshot: Snapshot) -> None:
        self._launches.enrich(snapshot)
        snapshot.notices += old_client_alarms(snapshot.sessions)
        live = [session.setup for session in snapshot.sessions if session.alive and not is_foreign(session)]
        snapshot.notices += shim_alarms(self.paths, [*self.user_setups(), *live], snapshot.sessions)

    def follow_up(self, db: sqlite3.Connection, snapshot: Snapshot) -> None:
        if has_files(self.paths.data_dir):
            from gatewatch.agents.claude.prompts.delivery import follow_up

            follow_up(self.paths, db, snapshot)

    def checks(self, context: Context, project: str) -> Iterator[Check]:
        from gatewatch.agents.claude.checks import folder_checks, session_checks

        for collector in self.collectors():
            yield from folder_checks(context, collector, project)
        for session in context.snapshot.sessions:
            yield from session_checks(context, session) if session.shim_reaches else ()

    def _shim_status(self, session: Session) -> ShimStatus:
        """Remembered, since each of a session's gates asks."""
        if self._latest is None or self._latest[0] is not session:
            self._latest = session, self._find_shim_status(session)
        return self._latest[1]

    @cached_property
    def _by_folders(self) -> dict[tuple[str, str], ShimStatus]:
        return {}

    def _find_shim_status(self, session: Session) -> ShimStatus:
        """Of an old session it knows only the folders, which thousands may share."""
        if session.alive or session.setup != Setup() or is_foreign(session):
            return shim_status(self.paths, session)
        if (folders := (session.config_dir, session.project)) not in self._by_folders:
            self._by_folders[folders] = shim_status(self.paths, session)
        return self._by_folders[folders]

    def add_offers(self, session: Session) -> None:
        if not session.alive and (launch := read_launch(self.paths, session.id)):
            session.resume_command += tuple(map(encodable, for_a_terminal(launch.flags)))  # Gates come by flags too.
        if session.state == "waiting" and not is_foreign(session):
            from gatewatch.agents.claude.prompts.offers import add_questions

            add_questions(self.paths, session)
        super().add_offers(session)

    def why_not_answer(self, session: Session) -> str:
        if session.state != "waiting":
            return f"{session.title} has no open prompt"
        if reason := elsewhere.not_from_here(session, "no answer reaches it from here"):
            return reason
        from gatewatch.agents.claude.prompts.offers import why_unanswerable

        return "" if any(each.id for each in session.questions) else why_unanswerable(self.paths, session)[0]

    def offers(self, session: Session) -> Offers:
        found = super().offers(session)
        found["end-turn"] = found["end-turn"] or shim.why_not_end_turn(self.paths, session)
        found["resume"] = found["resume"] or unwakeable(self.paths, session, self._withheld(session))
        launch = None if session.alive else read_launch(self.paths, session.id)
        outside = "" if session.alive else elsewhere.not_from_here(session, "it is not started again outside it")
        found["resume-background"] = outside or why_not_relaunch(session, launch)
        found["note"] = "" if _note_wakes(session, found) else self._why_no_note(session)
        return found

    def _why_no_note(self, session: Session) -> str:
        """For one that waits for a hook call."""
        unheard = "" if carriers(self.paths, session, shim.HEARD_EVENTS) else no_carrier(session)
        return over(session) or self.out_of_reach(session, "note") or unheard

    def gate_offers(self, session: Session, gate: Gate) -> Offers:
        found, hook = super().gate_offers(session, gate), gate.definition
        if hook and hook.form == "shell" and not found["bypass"] and self._withheld(session):
            found["bypass-call"] = self.out_of_reach(session, "a bypass of one call")
        if gate.hook == SHIM_CHECK and (cause := self._withheld(session)):
            found["bypass"] = found["bypass-call"] = f"that gate is gatewatch's own check of the shim: {cause}"
        if hook and (hook.form != "shell" or hook.event not in shim.EXPLAINED_EVENTS or in_background(session, hook)):
            found["explain"] = found["explain"] or no_carrier(session)
        return found

    def _withheld(self, session: Session) -> str:
        """Why the shim is not installed for a session of our own, whose files can be edited instead."""
        state, cause = self._shim_status(session)
        return cause if state == "withheld" and not is_foreign(session) else ""

    def avoids_shim(self, session: Session, gate: Gate, hook: HookDef) -> bool:
        return bool(self._withheld(session)) or super().avoids_shim(session, gate, hook)

    def shim_surely_runs(self, session: Session, hook: HookDef) -> bool:
        return hook.form == "shell" and not may_stay_unshimmed(self.paths, session)

    def no_means(self, session: Session, hook: HookDef, token: str) -> str:
        if reason := futile(session, hook, token):
            return reason
        if hook.form == "shell" and self._withheld(session) and (token or hook.scope in _RELOADED):
            return ""
        if hook.form == "shell" and not (token and is_foreign(session)):
            return self.out_of_reach(session, "bypass")
        if token:
            return ""
        if hook.scope in _RELOADED:
            return elsewhere.no_file(session, hook)
        origin = f"the plugin {hook.plugin}" if hook.plugin else hook.source
        return (
            f"the shim cannot reach {hook.form} hooks, and a running client does not reload hooks from {origin}; "
            f"mend the hook and resume the session, or give it a `bypass_file` in a [[gate]] block{or_stop(session)}"
        )

    def out_of_reach(self, session: Session, action: str) -> str:
        state, cause = self._shim_status(session)
        if state == "unreachable":
            return elsewhere.not_from_here(session, cause) or super().out_of_reach(session, action)
        if state == "withheld":
            return f"{action} needs the shim in {session.title}, and {cause}"
        return f"{action} would have no effect on {session.title}: {cause}" if state == "overridden" else ""

    def unready(self, session: Session) -> str:
        state, cause = self._shim_status(session)
        return cause + ("; run `gatewatch install`" if state in ("absent", "missing") else "")

    def doubt(self, session: Session) -> str:
        return self._shim_status(session).cause or veto_warning(session)

    def how_to_name(self, session: Session, gate: Gate) -> str:
        return shim.how_to_name(suspects(session.setup.hooks, gate), not self.out_of_reach(session, "install"))

    def plan_setup(self, context: Context, request: requests.Install | requests.Uninstall) -> Plan:
        from gatewatch.agents.claude.nudges.install import nudge_addition
        from gatewatch.agents.claude.prompts.install import answer_addition, plan_answers_removal, tending_answers
        from gatewatch.agents.claude.relaunch.install import launch_addition
        from gatewatch.agents.claude.shim.install import plan_install
        from gatewatch.agents.claude.shim.uninstall import plan_uninstall
        from gatewatch.agents.claude.wake.install import wake_addition

        if isinstance(request, requests.Install):
            additions = [nudge_addition(context.paths, context.config)]
            additions += [wake_addition(context.paths), launch_addition(context.paths)]
            additions += [answer_addition(context.paths)] if request.answers else []
            return tending_answers(plan_install(context, additions=additions), request.answers)
        if request.answers:
            return plan_answers_removal(context, request.everywhere)
        return tending_answers(plan_uninstall(context, request.everywhere))

    def plan_offered(self, context: Context, session: Session, request: requests.SessionRequest) -> Plan:
        from gatewatch.agents.claude.relaunch.plan import plan_relaunch
        from gatewatch.agents.claude.shim import turns
        from gatewatch.agents.claude.wake.plan import plan_wake

        match request:
            case requests.Resume(prompt=prompt):
                return plan_wake(context, session, prompt)
            case requests.Relaunch(prompt=prompt):
                return plan_relaunch(context, session, prompt)
            case requests.Note(text=text, gate=None):
                unheard = self._why_no_note(session)
                if context.by_operator and _note_wakes(session, self.offers(session)):
                    with nullcontext() if unheard else suppress(GatewatchError):  # It can still wait for a turn.
                        return plan_wake(context, session, text)
                refuse(unheard)
                return turns.plan_note(context, session, text, None)
            case requests.EndTurn(reason=reason):
                return turns.plan_end_turn(context, session, reason)
            case requests.Note(text=text, gate=gate):
                return turns.plan_note(context, session, text, gate)
            case requests.Answer():
                from gatewatch.agents.claude.prompts.plan import plan_answer

                return plan_answer(context, session, request)
        return super().plan_offered(context, session, request)

    @staticmethod
    def means(paths: Paths) -> "list[Means]":
        from gatewatch.agents.claude.removal import SettingsRemoval
        from gatewatch.agents.claude.shim.means import PrefixShim

        return [PrefixShim(paths), SettingsRemoval(paths)]

    def bypass_step(self, target: "GateToOpen") -> "Step":
        from gatewatch.agents.claude import steps

        if target.hook.form == "shell" and not self.avoids_shim(target.session, target.gate, target.hook):
            return steps.through_shim(target)
        return steps.through_a_file(target, self._withheld(target.session) if target.hook.form == "shell" else "")

    def switch(self, hook: HookDef) -> "Switch | None":
        from gatewatch.agents.claude.steps import switch_off

        return switch_off if hook.form == "shell" else None

    def blank_variable(self, file: Path, name: str) -> None:
        from gatewatch.agents.claude.settings_edit import edit_settings

        edit_settings(self.paths, file, lambda settings: settings.put(("env",), name, ""))

    def hook_input(self, session: Session, gate: Gate, refusal: Refused) -> Record | None:
        from gatewatch.collectors.claude.hook_input import hook_input

        return hook_input(session, gate.subagent, refusal)

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.agents.claude.replay import replay

        given = self.hook_input(session, gate, refusal)
        return partial(replay, session, given) if given else None

    def hook_environment(self, session: Session, hook: HookDef) -> dict[str, str]:
        from gatewatch.agents.claude.replay import hook_environment

        return hook_environment(session, hook)

    def container_signs(self, folder: Path, projects: Iterable[str]) -> Iterator[str]:
        return container_signs(folder, projects)
