"""Counts each logged block once: as a transcript's refusal, as another log's, or as a refusal of its own."""

import sqlite3
import time

from gatewatch.detect.attribution import definitions_named
from gatewatch.detect.log_match import EARLY, match_blocks
from gatewatch.detect.log_tally import LoggedBlock
from gatewatch.detect.tally import gate_key
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.model.refusal import HistoryRows, Refusal
from gatewatch.model.setup import Setup
from gatewatch.store import history, hook_runs
from gatewatch.store.database import transaction

_LOG_CLOCK_GRAIN = 1.0


class Pairing:
    def __init__(self, db: sqlite3.Connection, session: str, agent: str, project: str, setup: Setup):
        self._db, self._session, self._agent, self._project = db, session, agent, project
        self._hooks, self._joint = setup.hooks, setup.joint_events

    def run(self, overdue_before: float) -> bool:
        """Blocks later than `overdue_before` may yet reach the transcript. Returns whether any are left waiting."""
        with transaction(self._db):
            blocks = hook_runs.unpaired_blocks(self._db, self._session)
            before = [(block.refusal, block.gate) for block in blocks]
            for source in dict.fromkeys(block.source for block in blocks):
                own = [block for block in blocks if block.source == source]
                for claimants in self._in_turn(own):
                    self._pair_with_transcript(claimants, source)
                self._count_alone([b for b in own if b.refusal is None and b.time < overdue_before], source)
            if before != [(block.refusal, block.gate) for block in blocks]:
                hook_runs.mark_changed(self._db, self._session, hook_runs.next_revision(self._db, time.time()))
        return any(block.refusal is None for block in blocks)

    def _in_turn(self, blocks: list[LoggedBlock]) -> list[list[LoggedBlock]]:
        """Where hooks share a refusal, it goes to the last of them. The others must not take a later one instead."""
        groups: dict[tuple[int, str], list[LoggedBlock]] = {}
        places = {hook: place for place, hook in enumerate(self._hooks, 1)}
        for block in blocks:
            named = definitions_named(self._hooks, block.event, block.hook) if block.event in self._joint else None
            key = (0, "") if named is None else (max(map(places.__getitem__, named), default=0), block.hook)
            groups.setdefault(key, []).append(block)
        return [groups[key] for key in sorted(groups, reverse=True)]

    def _different(self, one: str, other: str) -> bool:
        first, second = (
            {hook.command for event in HOOK_EVENTS for hook in definitions_named(self._hooks, event, name)}
            for name in (one, other)
        )
        return bool(first and second) and first.isdisjoint(second)

    def _pair_with_transcript(self, blocks: list[LoggedBlock], source: str) -> None:
        refusals = hook_runs.free_refusals(self._db, self._session, source, blocks[0].time - EARLY, logged=False)
        waking = {name for hook in self._hooks if hook.rewakes for name in (hook.command, *hook.aliases)}
        matched = match_blocks(blocks, refusals, self._different, waking)
        for block in blocks:
            if refusal := matched.get(block.id):
                if block.refusal == block.id:
                    history.forget(self._db, [block.id])
                if refusal.hook is None:
                    history.name_refusals(self._db, [refusal.id], block.hook, "logged")
                block.refusal, block.gate, block.subagent = refusal.id, refusal.gate, refusal.subagent
                hook_runs.count_block(self._db, block)

    def _count_alone(self, blocks: list[LoggedBlock], source: str) -> None:
        if not blocks:
            return
        since = blocks[0].time - _LOG_CLOCK_GRAIN
        others = hook_runs.free_refusals(self._db, self._session, source, since, logged=True)
        others = [other._replace(time=other.time + _LOG_CLOCK_GRAIN) for other in others]
        matched = match_blocks(blocks, others, self._different)
        history.save(self._db, HistoryRows([self._refusal(block) for block in blocks if block.id not in matched]))
        for block in blocks:
            block.refusal = matched[block.id].id if block.id in matched else block.id
            hook_runs.count_block(self._db, block)

    def _refusal(self, block: LoggedBlock) -> Refusal:
        return Refusal(
            id=block.id,
            time=block.time,
            session=self._session,
            agent=self._agent,
            project=self._project,
            kind="hook",
            message=block.message,
            subagent=block.subagent,
            event=block.event,
            hook=block.hook,
            attribution="logged",
            gate=gate_key(block.event, block.hook, ""),
            tool=block.tool or None,
            call=block.call,
            from_log=True,
        )
