"""Tells whose a deliberate loop is, and how far it has got."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.config.recipes.format import Loop
from gatewatch.detect.commands_used import gist
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.tracker import Tracker
from gatewatch.model.recipes import LoopFile, LoopSeen, gate_mark

Neighbours = Callable[[float], Iterable[Tracker]]
"""The project's other sessions that have been active since a time."""

_LAG = 2.0
"""A state file is dated to the second, and a block is recorded a moment after its hook has run."""
_STARTING = 30.0
"""The command is recorded about when it writes the file."""
_DAY = 86400.0


class LoopCase(Struct):
    """One Stop gate of one session, held against one recipe's loop."""

    loop: Loop
    found: Evidence
    file: LoopFile | None
    seen: LoopSeen | None
    neighbours: Neighbours

    @property
    def task(self) -> int:
        return gist(self.found.gate.message)

    @property
    def marks(self) -> tuple[int, ...]:
        return tuple(sorted(map(gate_mark, self.found.tallies)))

    def feeds_the_task_back(self) -> bool:
        """Tells the loop's gate where neither its command nor its plugin does."""
        used = self.found.thread.commands.last_use(self.loop.commands)
        tasks = [self.file and self.file.task, used and used.gist]
        if self.seen and set(self.seen.gates) & set(self.marks):
            tasks.append(self.seen.task)
        return bool(self.task) and self.task in tasks

    def standing(self, now: float, alive: bool) -> LoopSeen | None:
        """None if nothing shows that a loop is behind the gate's blocks."""
        gate, file, me = self.found.gate, self.file, self.found.thread.session
        starter = (file.session or self._starter(file.started, file.task)) if file else ""
        if starter == me:
            return self._verdict(me, filed=True)
        earlier = self._earlier(now)
        if earlier and gate.last_block <= earlier.until + _LAG:
            return earlier
        if not gate.blocks:
            return None
        if file and starter and self._blocked_by(file, alive):
            return self._verdict(starter, filed=True)
        used = self.found.thread.commands.last_use(self.loop.commands)
        if earlier and not (used and used.time > earlier.until):
            return None
        starter = self._starter(0.0, self.task)
        # With no file and no command, only its end shows that it was a loop and no storm.
        if starter and (starter != me or used or not gate.streak):
            return self._verdict(starter, filed=False)
        return None

    def _verdict(self, starter: str, filed: bool) -> LoopSeen:
        return LoopSeen(starter == self.found.thread.session, self.marks, self.task, starter, filed)

    def _earlier(self, now: float) -> LoopSeen | None:
        """What was seen while the loop had its file, if that file has since gone or changed hands."""
        seen, file = self.seen, self.file
        if seen is None or not seen.filed or (file and not seen.own and self._blocked_by(file, alive=False)):
            return None
        until = seen.until or min(now, (file and file.started) or now)
        return replace(seen, gates=self.marks, task=self.task or seen.task, until=until)

    def _blocked_by(self, file: LoopFile, alive: bool) -> bool:
        gate = self.found.gate
        return gate.last_block >= file.started - _LAG and (file.task == self.task or (alive and gate.streak > 0))

    def _starter(self, started: float, task: int) -> str:
        """For a loop that names no session: the one that gave the command, or else the first that it blocked."""
        me, gate = self.found.thread, self.found.gate
        used = me.commands.last_use(self.loop.commands)
        if used and used.gist == task and (not started or abs(used.time - started) < _STARTING):
            return me.session
        seen = self.seen
        if not used and seen and seen.filed and not (seen.own or seen.until) and seen.task == task:
            return seen.starter  # A stale file could mean reading months of sessions at every look.
        threads = [me, *(self.neighbours(started or (gate.since or gate.last_block) - _DAY) if gate.blocks else ())]
        return self._commander(threads, started, task) or self._first_blocked(threads, started, task)

    def _commander(self, threads: list[Tracker], started: float, task: int) -> str:
        me = self.found.thread
        when = started or self.found.gate.last_block or me.last_time
        fitting = [
            (use.gist != task, abs(use.time - when), thread.session)
            for thread in threads
            if (use := thread.commands.last_use(self.loop.commands))
            # The shell may have expanded the arguments, so they need not read like the task.
            if (abs(use.time - when) < _STARTING if started else thread is me or (use.gist == task and use.time < when))
        ]
        return min(fitting)[2] if fitting else ""

    def _first_blocked(self, threads: list[Tracker], started: float, task: int) -> str:
        """A session whose blocks were over before this one's began had a loop of its own."""
        own = [tally.since for tally in self.found.tallies.values() if tally.blocks]
        since = started - _LAG if started else min(own, default=self.found.thread.last_time)
        blocked = [
            (tally.since, thread.session)
            for thread in threads
            for key, tally in thread.gates.tallies.items()
            if tally.event == "Stop" and tally.blocks and tally.last_block >= since
            if gist(tally.message) == task or (key in self.found.tallies and task != self.task)
        ]
        return min(blocked)[1] if blocked else ""


def progress(found: Evidence, file: LoopFile | None, ended: bool) -> str:
    """`file` is the session's own loop's, if it is still there."""
    gate, ending = found.gate, found.thread.turn.ending
    if file is None and (ended or not gate.streak):
        return "ended"
    place = f"round {(file and file.round) or gate.streak + 1:,}" + (
        f" of {file.limit:,}" if file and file.limit else ""
    )
    if gate.streak and ending == "cap":
        return f"cut off by the cap at {place}"
    if gate.crash_streak:
        return f"its hook crashed at {place}"
    return place if ending is None else f"paused at {place}"
