"""Gathers what recipes need to judge a session, and stores what its loops were to it."""

import os
import sqlite3
from collections.abc import Iterator
from functools import partial

from gatewatch.config import Config
from gatewatch.detect.assess import Assessment, Facts
from gatewatch.detect.recipes import RecipeFacts
from gatewatch.detect.tracker import Tracker
from gatewatch.engine.loop_files import copied_scripts, read_loop_file
from gatewatch.engine.transcripts.catalogue import Catalogue
from gatewatch.engine.transcripts.ingest import Ingest
from gatewatch.store import loops
from gatewatch.system.file_view import view_of

_LOOK_AGAIN = 2.0


class Recipes:
    def __init__(self, db: sqlite3.Connection, config: Config, catalogue: Catalogue, ingest: Ingest) -> None:
        self._db, self._config, self._catalogue, self._ingest = db, config, catalogue, ingest

    def gather(self, facts: Facts) -> RecipeFacts:
        main = facts.threads[None]
        blocked = main.gates.stop_blocks or any(tally.event == "Stop" for tally in main.gates.tallies.values())
        if not (blocked or any(hook.event == "Stop" for hook in facts.setup.hooks)):
            return RecipeFacts()
        recipes, view = self._config.recipes.in_use, view_of(facts.elsewhere)
        project = main.project or (facts.presence.project if facts.presence else "")
        files = {
            recipe.name: file
            for recipe in recipes
            if project and recipe.loop and recipe.loop.file and (file := read_loop_file(project, recipe.loop, view))
        }
        copies = copied_scripts(recipes, facts.setup.hooks, project, view)
        return RecipeFacts(files, loops.seen(self._db, main.session), copies, partial(self._neighbours, main))

    def keep(self, facts: RecipeFacts, assessment: Assessment, now: float) -> None:
        session = assessment.session
        if facts.seen and facts.seen != loops.seen(self._db, session.id):
            loops.save(self._db, session.id, facts.seen)
        # A loop's file changes without the transcript: another session moves it on, or someone deletes it.
        if any(gate.recipe and gate.event == "Stop" and (facts.files or gate.streak) for gate in session.gates):
            assessment.valid_until = min(assessment.valid_until, now + _LOOK_AGAIN)

    def _neighbours(self, me: Tracker, since: float) -> Iterator[Tracker]:
        by_session = self._catalogue.by_session
        folders = {os.path.dirname(file.path) for file in by_session.get(me.session, ())}
        files = [
            file
            for session, files in by_session.items()
            if session != me.session
            for file in files
            if file.row.last_time >= since and os.path.dirname(file.path) in folders
        ]
        for file in files:
            yield from (t for t in self._ingest.trackers(file) if t.subagent is None and t.project == me.project)
