"""Codex has no shell prefix, and skips a hook whose entry has been edited. So gatewatch edits none of its files."""

import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.agents.codex.daemon import offers as daemon
from gatewatch.agents.codex.dialect import DIALECT, turn_id
from gatewatch.collectors.base import Collector, HookLog
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.collectors.codex.daemon.block_log import BlockLog
from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Note, SessionRequest
from gatewatch.control.shim.wrapping_driver import WrappingDriver
from gatewatch.events import Refused, ToolCall
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Offers
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.model.snapshot import Snapshot
from gatewatch.system.files import names_in

if TYPE_CHECKING:
    from gatewatch.control.hook_verdict import HookVerdict


class CodexDriver(WrappingDriver):
    dialect = DIALECT
    formats = (RolloutFormat(),)
    replayable_forms = ("shell",)
    replayable_events = ("PreToolUse", "PostToolUse", "Stop", "SubagentStop")  # It does not record a refused prompt.

    def collector(self, folder: Path) -> Collector:
        watched = folder in self.paths.folders(self.agent)  # The guard and the search for folders look at others too.
        return CodexCollector(folder, daemon_log=daemon.own_folder(self.paths) if watched else None)

    def hook_logs(self) -> list[HookLog]:
        return [*super().hook_logs(), BlockLog(daemon.own_folder(self.paths))]

    def keep_up(self, snapshot: Snapshot) -> None:
        super().keep_up(snapshot)
        snapshot.notices += daemon.notices(snapshot.sessions)

    def follow_up(self, db: sqlite3.Connection, snapshot: Snapshot) -> None:
        super().follow_up(db, snapshot)
        if names_in(str(daemon.receipt_folder(self.paths))):
            from gatewatch.agents.codex.daemon.notes import follow_up

            follow_up(self.paths, db, snapshot)

    def add_offers(self, session: Session) -> None:
        if daemon.is_served(session) and session.state == "waiting":
            from gatewatch.agents.codex.daemon.questions import open_prompts

            session.questions = [question for _, question in open_prompts(self.paths, session)] or session.questions
        super().add_offers(session)

    def offers(self, session: Session) -> Offers:
        return daemon.through_daemon(session, super().offers(session))

    def why_not_answer(self, session: Session) -> str:
        return daemon.why_not_answer(session)

    def plan_offered(self, context: Context, session: Session, request: SessionRequest) -> Plan:
        if daemon.is_served(session):
            from gatewatch.agents.codex.daemon.plans import plan_served

            if plan := plan_served(context, session, request):
                return plan
        if isinstance(request, Note) and request.gate is None:
            refuse(super().offers(session)["note"])
        return daemon.saying_why(session, super().plan_offered(context, session, request))

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        from gatewatch.agents.codex.replay import replay
        from gatewatch.collectors.codex.hook_input import hook_input

        given = hook_input(session, gate.subagent, refusal, call)
        return partial(replay, session, given) if given else None

    def this_turn(self, session: Session) -> str:
        return turn_id(session.files.get("", ""))

    def hook_environment(self, session: Session, hook: HookDef) -> dict[str, str]:
        from gatewatch.agents.codex.replay import hook_environment

        return hook_environment(session, hook)
