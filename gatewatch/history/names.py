"""Joins refusals with what their sessions and gates were called, to show those names and to search by them."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from gatewatch.config.recipes import shipped
from gatewatch.detect.gate_names import with_rules
from gatewatch.detect.hook_names import name_of
from gatewatch.model.places import as_in_main_checkout, repository_name
from gatewatch.model.refusal import Names, Refusal
from gatewatch.store import identities
from gatewatch.store.identities import Called, GateNames, Identity
from gatewatch.system.checkouts import DETACHED

Facets = dict[str, list[str]]
"""The refusals that have one of the values of each facet."""


def loader(db: sqlite3.Connection) -> Callable[[str], Identity]:
    return cache(lambda session: identities.load(db, session))


def gate_names(known: Identity, event: str | None, hook: str | None, gate: str) -> GateNames:
    return known.gates.get(gate) or known.gates.get(f"{event} {hook}") or GateNames()


def named(db: sqlite3.Connection, refusals: Iterable[Refusal]) -> list[Refusal]:
    load, found = loader(db), list(refusals)
    for refusal in found:
        if (known := load(refusal.session)).project:
            gate = gate_names(known, refusal.event, refusal.hook, refusal.gate)
            recipe = shipped().get(gate.recipe) if gate.recipe and gate.label.startswith(gate.recipe) else None
            label = with_rules(gate.label, recipe.rules_in(refusal.message) if recipe else [])
            shared = as_in_main_checkout(refusal.project, known.checkout, known.repository)
            refusal.names = Names(label, gate.label, known.task, known.branch_name, shared)
    return found


def shared_projects(db: sqlite3.Connection) -> dict[str, str]:
    """For each folder in a worktree, the same folder in the main checkout."""
    return {
        one.project: one.repository
        if one.project == one.checkout
        else as_in_main_checkout(one.project, one.checkout, one.repository)
        for _, one in identities.in_worktrees(db)
    }


def fitting(
    db: sqlite3.Connection, known: list[tuple[str, Called]], text: str, fits: Callable[[str], bool]
) -> Iterator[Facets]:
    """Those whose task, repository, branch or gate has a name that fits. `known` has all that hold `text`."""
    name_of_repository = cache(repository_name)
    # Most hold the text only in a path, and this test is far quicker than `fits`.
    clue = identities.clue_to(text)
    called = (
        (session, f"{one.task}\n{name_of_repository(one.repository)}\n{'' if one.branch == DETACHED else one.branch}")
        for session, one in known
    )
    if sessions := [session for session, name in called if (clue in name.lower() or not name.isascii()) and fits(name)]:
        yield {"session": sessions}
    yield from _of_gates(db, known, clue, fits)


def of_gates(db: sqlite3.Connection, text: str, fits: Callable[[str], bool]) -> Iterator[Facets]:
    """Those whose gate has a name that fits."""
    return _of_gates(db, identities.holding(db, text), identities.clue_to(text), fits)


def _of_gates(
    db: sqlite3.Connection, known: list[tuple[str, Called]], clue: str, fits: Callable[[str], bool]
) -> Iterator[Facets]:
    """A hook's command alone gives it a name, even if its session is forgotten."""
    hooks = db.execute("SELECT value FROM refusal_facets WHERE facet = 'hook'").fetchall()
    if by_command := {hook for (hook,) in hooks if fits(name_of(hook).text)}:
        yield {"hook": sorted(by_command)}
    fits_once, marked = cache(fits), clue.encode()

    @cache
    def fitting_keys(stored: bytes) -> list[str]:
        gates = identities.gates_in(stored) if marked in stored.lower() or not stored.isascii() else {}
        return [
            key
            for key, names in gates.items()
            if key.partition(" ")[2] not in by_command
            and fits_once("\n".join((names.label, names.own_name, names.plugin, names.recipe)))
        ]

    sessions: dict[str, list[str]] = {}
    for session, one in known:
        for key in fitting_keys(bytes(one.gates)):
            sessions.setdefault(key, []).append(session)
    for key, meeting in sessions.items():
        hook = key.partition(" ")[2]
        yield {"session": meeting, **({"unnamed": [key]} if hook.startswith("? ") else {"hook": [hook]})}
