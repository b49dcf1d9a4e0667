"""Gathers what is known of one session, and has it assessed."""

import sqlite3
from collections.abc import Callable

import psutil
from msgspec.structs import replace

from gatewatch.collectors.base import Collector
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.config import Config
from gatewatch.detect.advice import advise
from gatewatch.detect.assess import Assessment, Facts, assess
from gatewatch.detect.log_tally import LogFacts
from gatewatch.detect.tracker import Tracker
from gatewatch.engine.hook_logs import HookLogs
from gatewatch.engine.identity import Identifier
from gatewatch.engine.recipe_facts import Recipes
from gatewatch.engine.transcripts.catalogue import Catalogue
from gatewatch.engine.transcripts.ingest import Ingest
from gatewatch.engine.trials import Trials
from gatewatch.engine.whereabouts import Whereabouts
from gatewatch.model.process import Presence
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup
from gatewatch.store import audit, bypass_windows, history, hook_runs, index
from gatewatch.store.database import transaction
from gatewatch.system.namespaces import pids_of
from gatewatch.text import encodable

Found = tuple[Presence, Collector]

_NO_SETUP = Setup()
_MOST_NAMED = 2000
_SENT = ("pending", "applied")


class Judge:
    def __init__(
        self,
        db: sqlite3.Connection,
        config: Config,
        catalogue: Catalogue,
        ingest: Ingest,
        logs: HookLogs,
        own_folder: str,
        add_offers: Callable[[Session], None],
    ) -> None:
        self.awake_since = 0.0
        self.trials, self.whereabouts = Trials(db), Whereabouts(db)
        self._db, self._config, self._catalogue, self._ingest, self._logs = db, config, catalogue, ingest, logs
        self._own_folder, self._add_offers = own_folder, add_offers
        self._recipes = Recipes(db, config, catalogue, ingest)
        self._named: dict[tuple[str, str], tuple[int, str]] = {}

    def live(self, key: str, found: Found, setup: Setup, now: float) -> Assessment:
        presence, collector = found
        threads, paths, _ = self._threads(key, keep=True)
        setup = self._without_own_hooks(setup)
        facts = Facts(threads, presence, setup, self._logged(key, presence), setup.cap, self.awake_since)
        assessment = self._assess(key, collector, facts, now)
        session = assessment.session
        session.files = paths
        self._advise(session, setup)
        if (session.name, setup.cap) != index.remembered(self._db, key):
            index.remember(self._db, key, index.Remembered(session.name, setup.cap))
        return assessment

    def finished(self, key: str, presence: Presence | None, recent: bool, now: float) -> Session | None:
        """None if only subagents' files are left of it, and no gate met them."""
        threads, paths, collector = self._threads(key, keep=False)
        if collector is None or not (None in threads or any(thread.gates.tallies for thread in threads.values())):
            return None
        # Settings say little about a session that ended long ago.
        setup = self.setup_now(key, collector, _project(threads)) if recent else _NO_SETUP
        remembered = index.remembered(self._db, key)
        cap = setup.cap if remembered.cap is None else remembered.cap
        facts = Facts(threads, presence, setup, self._logged(key, presence), cap)
        if (main := threads.get(None)) and main.turn.ending is None:
            done = audit.entries(self._db, since=main.turn.started, session=key)
            facts.interrupted = next((row.time for row in done if row.action == "interrupt" and row.result in _SENT), 0)
        session = self._assess(key, collector, facts, now, remembered.name).session
        session.files = paths
        self._advise(session, setup)
        session.setup = _NO_SETUP  # It is not stored.
        return session

    def setup_now(self, key: str, collector: Collector, project: str) -> Setup:
        """For a session that has no process."""
        elsewhere = self.whereabouts.of(key, None)
        presence = Presence(key, collector.config_dir, alive=False, elsewhere=elsewhere) if elsewhere else None
        return self._without_own_hooks(collector.setup(project, presence))

    def setup_of(self, key: str, found: Found | None) -> tuple[Collector, str, Setup] | None:
        """A session's collector, project and setup, if it is known at all."""
        if found and found[0].alive:
            presence, collector = found
            return collector, presence.project, collector.setup(presence.project, presence)
        threads, _, owner = self._threads(key, keep=False)
        return (owner, _project(threads), self.setup_now(key, owner, _project(threads))) if owner else None

    def _assess(self, key: str, collector: Collector, facts: Facts, now: float, name: str = "") -> Assessment:
        if None not in facts.threads:
            facts.threads[None] = Tracker(
                key, None, collector.agent, self._config.retry.window, _project(facts.threads)
            )
        facts.inferred = {
            (subagent, gate): hook
            for subagent, thread in facts.threads.items()
            for gate, tally in thread.gates.tallies.items()
            if not tally.hook and (hook := hook_runs.inferred_hook(self._db, key, subagent, gate, tally.last_block))
        }
        if any(thread.gates.tallies for thread in facts.threads.values()):
            facts.open_spans = bypass_windows.open_spans(self._db, key, now)
        facts.trials, facts.elsewhere = self.trials.of(key), self.whereabouts.of(key, facts.presence)
        facts.recipes = self._recipes.gather(facts)
        identifier = Identifier(self._db, facts)
        facts.owners = identifier.owners
        assessment = assess(facts, self._config, now)
        assessment.session.name = name or assessment.session.name
        identifier.finish(assessment)
        self._recipes.keep(facts.recipes, assessment, now)
        session = assessment.session
        session.config_dir, session.format = encodable(collector.config_dir), collector.format.name
        session.resume_command, session.shim_reaches = collector.resume_command(key), collector.shim_reaches
        self._name_history(assessment)
        return assessment

    def _advise(self, session: Session, setup: Setup) -> None:
        session.setup = setup
        self._add_offers(session)
        advise(session)

    def _logged(self, key: str, presence: Presence | None) -> LogFacts:
        logs = self._logs.facts(key) if key in self._logs.revisions else LogFacts()
        foreign = self.whereabouts.of(key, presence) is not None
        for tally in logs.tallies:
            # A hook that was killed outright never logged its end.
            running = _by_our_pids(tally.running, presence) if foreign else tally.running
            tally.running = {pid: since for pid, since in running.items() if psutil.pid_exists(pid)}
        return logs

    def _threads(self, key: str, keep: bool) -> tuple[dict[str | None, Tracker], dict[str, str], Collector | None]:
        """Of the files that tell of a session, those in the most trusted format are believed."""
        files = self._catalogue.by_session.get(key, [])
        best = min((file.collector.format.rank for file in files), default=0)
        threads: dict[str | None, Tracker] = {}
        paths: dict[str, str] = {}
        owner = None
        for file in sorted(files, key=lambda file: file.row.last_time):
            if file.collector.format.rank == best:
                for tracker in self._ingest.trackers(file):
                    if tracker.session == key:
                        threads[tracker.subagent], owner = tracker, file.collector
                        paths[tracker.subagent or ""] = encodable(file.path)
                if not keep:
                    self._ingest.drop(file)
        return threads, paths, owner

    def _without_own_hooks(self, setup: Setup) -> Setup:
        hooks = tuple(hook for hook in setup.hooks if not is_own_hook(self._own_folder, hook.command))
        return setup if len(hooks) == len(setup.hooks) else replace(setup, hooks=hooks)

    def _name_history(self, assessment: Assessment) -> None:
        """Give the history the names and commands that logs and settings gave the gates."""
        session = assessment.session.id
        if len(self._named) > _MOST_NAMED:
            self._named.clear()
        commands: dict[tuple[str | None, str], str] = {}
        unnamed: list[tuple[str | None, str, str, str]] = []
        for evidence in assessment.evidence:
            gate = evidence.gate
            command = gate.definition.command if gate.definition else gate.hook
            for name, tally in evidence.tallies.items():
                state = (tally.blocks, gate.attribution)
                if not (gate.hook and command and tally.blocks) or tally.hook == command:
                    continue
                if self._named.get((session, name)) == state:
                    continue
                self._named[session, name] = state
                commands.setdefault((gate.subagent, name), command)
                if tally.hook is None:
                    attribution = "inferred" if gate.attribution == "inferred" else "logged"
                    unnamed.append((gate.subagent, name, gate.hook, attribution))
        if commands:
            with transaction(self._db):
                for subagent, name, hook, certainty in unnamed:
                    ids = hook_runs.unnamed_refusals(self._db, session, subagent, name, certainty == "logged")
                    history.name_refusals(self._db, ids, hook, certainty)
                history.set_commands(self._db, session, commands)


def _by_our_pids(running: dict[int, float], presence: Presence | None) -> dict[int, float]:
    """A hook in a container logs the pid that it has there. 0 stands for a log that gives none."""
    ours = {0: 0}
    if running and presence and (process := presence.process):
        depth = len(pids_of(process.pid))
        ours |= {pids[-1]: pids[0] for child in process.children if len(pids := pids_of(child.pid)) == depth}
    return {ours[pid]: since for pid, since in running.items() if pid in ours}


def _project(threads: dict[str | None, Tracker]) -> str:
    return threads[None].project if None in threads else next((thread.project for thread in threads.values()), "")
