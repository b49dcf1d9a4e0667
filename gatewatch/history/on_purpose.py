"""Which refusals in the history were wanted: those of deliberate loops and of `expected` gates. They cost nothing."""

import sqlite3
from collections.abc import Iterator
from functools import cached_property

from gatewatch.config import Config
from gatewatch.detect.recipes import chosen
from gatewatch.detect.tally import gate_key
from gatewatch.history.shares import Cause
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.recipes import gate_mark
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import identities, loops


class OnPurpose:
    def __init__(self, snapshot: Snapshot, config: Config, db: sqlite3.Connection) -> None:
        self._config, self._db = config, db
        self._sessions = {session.id: session for session in snapshot.sessions}
        self._known: dict[tuple[str | None, ...], bool] = {}
        self._usual: dict[Cause, dict[int, bool]] = {}
        self._ruled = any(rule.expected is not None for rule in config.gate)
        self._placed = any(rule.expected is not None and rule.source for rule in config.gate)

    def __call__(self, session: str, event: str, hook: str | None, command: str, gate: str) -> bool:
        """Takes those columns of a refusal."""
        key = (session, event, hook, command, gate)
        if key not in self._known:
            gates = self._sessions[session].gates if session in self._sessions else []
            same = [each for each in gates if each.event == event and _names(each) & {hook or gate, command}]
            self._known[key] = all(each.expected for each in same) if same else self._by_record(*key)
        return self._known[key]

    def among(self, cause: Cause, origins: dict[str, int]) -> Iterator[str]:
        """The sessions in which it was wanted. `origins` has a digest of the hook's definition in each, or 0.

        Sessions that are alike in all that the answer rests on are asked about once.
        """
        usual, unusual = self._usual.setdefault(cause, {}), self._unusual
        if not self._ruled and (usual.get(0) is False or cause[0] != "Stop"):
            origins = dict.fromkeys(unusual.intersection(origins), 0) if unusual else {}
        for session, origin in origins.items():
            if session in unusual or (self._placed and not origin):
                wanted = self(session, *cause)
            else:
                if (sort := origin if self._ruled else 0) not in usual:
                    usual[sort] = self._by_record(session, *cause)
                wanted = usual[sort] and (session not in self._sessions or self(session, *cause))
            if wanted:
                yield session

    @cached_property
    def _unusual(self) -> set[str]:
        expecting = (key for key, session in self._sessions.items() if any(gate.expected for gate in session.gates))
        return {*expecting, *loops.sessions(self._db)}

    def _by_record(self, session: str, event: str, hook: str | None, command: str, gate: str) -> bool:
        """For a session that is too old to be in the snapshot, or whose transcript is gone."""
        seen = loops.seen(self._db, session) if event == "Stop" else {}
        recipe, wanted = "", False
        for each in self._config.recipes.in_use if event == "Stop" else ():
            if (loop := seen.get(each.name)) and gate_mark(gate) in loop.gates:
                recipe, wanted = each.name, loop.own
            elif each.loop and not each.loop.file and each.runs(hook):
                recipe, wanted = each.name, True
        placed = any(rule.source for rule in self._config.gate)
        row = placed and self._db.execute("SELECT project FROM refusals WHERE session = ?", (session,)).fetchone()
        names = identities.load(self._db, session).gates.get(f"{event} {hook}") if self._config.gate else None
        origin, project = names.origin if names else None, row[0] if row else ""
        return chosen(self._config.rules_for(event, origin, project, hook, command, recipe=recipe), wanted)


def _names(gate: Gate) -> set[str]:
    if gate.hook is None:
        return {gate_key(gate.event, None, gate.message)}
    return {gate.hook, mask(gate.definition.command)} if gate.definition else {gate.hook}
