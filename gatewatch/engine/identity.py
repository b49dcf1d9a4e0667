"""Gives a session its task, repository and branch, and remembers them with the names of its gates."""

import os
import re
import sqlite3

from msgspec.structs import replace

from gatewatch.detect.assess import Assessment, Facts
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.gate_names import Owners
from gatewatch.detect.tracker import Tracker
from gatewatch.engine.stored_views import masked_hook
from gatewatch.masking import safe
from gatewatch.model.places import repository_name
from gatewatch.model.process import Presence
from gatewatch.model.session import Session
from gatewatch.store import identities
from gatewatch.store.identities import GateNames, Identity
from gatewatch.system.checkouts import checkout_of
from gatewatch.system.file_view import FileView, view_of
from gatewatch.text import encodable, lazy_pattern

_WORKTREE = lazy_pattern(r"(.+?)/\.(?:claude/)?worktrees/[^/]+")


class Identifier:
    """Serves one judging of one session: `owners` before it is assessed, and `finish` after."""

    def __init__(self, db: sqlite3.Connection, facts: Facts) -> None:
        self._db, self._main, self._presence = db, facts.threads[None], facts.presence
        self._view = view_of(facts.elsewhere)
        self._known = known = identities.load(db, self._main.session)
        project = self._main.project or (facts.presence.project if facts.presence else "")
        self._now = replace(known, project=project)
        # Another repository may since have taken the folder of a session that has ended.
        if known.project != project or not known.repository or (facts.presence and facts.presence.alive):
            self._now.checkout, self._now.repository = _place(project, known, self._view)

    @property
    def owners(self) -> Owners:
        earlier = {key: names.own_name for key, names in self._known.gates.items()}
        origins = {key: names.origin for key, names in self._known.gates.items() if names.origin}
        return Owners(safe(repository_name(self._now.repository or self._now.project), 24), earlier, origins)

    def finish(self, assessment: Assessment) -> None:
        session, now = assessment.session, self._now
        self._read_branch(session)
        if self._presence and self._presence.name_is_made_up:
            now.made_up_name = safe(self._presence.name, 80)
        _settle_name(session, self._main, now.made_up_name)
        session.task, session.checkout, session.repository = self._main.task.words, now.checkout, now.repository
        session.branch = now.branch_name
        now.gates = now.gates | _gate_names(assessment.evidence, now.gates)
        in_history = bool(now.gates) or identities.has_refusals(self._db, session.id)
        now.task = session.task if in_history else ""
        if now != self._known and (in_history or session.alive or now.checkout != now.repository):
            identities.save(self._db, session.id, now)

    def _read_branch(self, session: Session) -> None:
        """Clients record it late or only once, so a live one's is read from where it works."""
        main, now = self._main, self._now
        folder = _workplace(self._presence, self._view) if session.process else ""
        if folder and (checkout := checkout_of(folder, self._view)) and (branch := checkout.branch()):
            now.branch, now.turn = safe(branch, 200), main.turn.started or session.started
        elif main.branch and (not now.turn or now.turn < main.turn.started):
            now.branch, now.turn = main.branch, 0.0


def _workplace(presence: Presence | None, view: FileView) -> str:
    return presence.project if presence and _is_there(presence.project, view) else ""


def _is_there(folder: str, view: FileView) -> bool:
    return os.path.isabs(folder) and os.path.isdir(view.locate(folder))


def _place(project: str, known: Identity, view: FileView) -> tuple[str, str]:
    """The checkout and the repository. What lies above a folder that is gone says nothing about it."""
    checkout = checkout_of(project, view) if _is_there(project, view) else None
    # A home folder that is kept in git is no project's repository.
    if checkout and (checkout.root == project or checkout.root != view.expanduser("~")):
        return encodable(checkout.root), encodable(checkout.repository())
    if known.repository and known.project == project:
        return known.checkout, known.repository
    inside = _WORKTREE.match(project)
    return (inside[0], inside[1]) if inside and (".claude/" in inside[0] or checkout_of(inside[1], view)) else ("", "")


def _settle_name(session: Session, main: Tracker, made_up: str) -> None:
    if session.name == made_up or _looks_derived(session.name, session.project):
        session.name_is_made_up = True
    elif session.name == main.title:
        session.name_is_made_up = main.title_is_made_up
    if session.name_is_made_up and main.title and not main.title_is_made_up:
        session.name, session.name_is_made_up = main.title, False


def _looks_derived(name: str, project: str) -> bool:
    """`docs-92`, as Claude Code calls a session in `docs`. A stored name does not say where it came from."""
    folder = re.sub(r"[^a-z0-9]+", "-", project.rpartition("/")[2].lower()).strip("-")
    return name[:-3] == folder and bool(re.fullmatch(r"-[0-9a-f]{2}", name[-3:]))


def _gate_names(evidence: list[Evidence], earlier: dict[str, GateNames]) -> dict[str, GateNames]:
    names: dict[str, GateNames] = {}
    for found in evidence:
        gate = found.gate
        if (gate.blocks or gate.crashes) and (gate.hook or gate.recipe):
            for key in (*found.tallies, *([f"{gate.event} {gate.hook}"] if gate.hook else [])):
                before = earlier.get(key, GateNames())
                plugin = safe(gate.definition.plugin) if gate.definition else before.plugin
                origin = masked_hook(gate.definition) if gate.definition else before.origin
                if key in names and names[key].origin != origin:
                    origin = None  # Two hooks have this name.
                names[key] = GateNames(safe(gate.hook_label), gate.own_name, plugin, gate.recipe, origin)
    return names
