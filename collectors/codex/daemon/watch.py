"""Follows one daemon in the background, so that no pass of the engine waits for it."""

import threading
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

from gatewatch.collectors.codex.daemon import link, shapes
from gatewatch.collectors.codex.daemon.block_log import BlockLog
from gatewatch.collectors.codex.daemon.link import DaemonError, Declined, Link, Message
from gatewatch.collectors.codex.daemon.prompts import OpenPrompt
from gatewatch.collectors.codex.daemon.threads import Threads

FIRST_LOOK = 1.0
HEARTBEAT = 3.0
_TICK = 0.25
_UNASKED = 15.0
"""It disconnects once nobody has asked for this long."""


class Seen(Struct, frozen=True):
    """One thread."""

    session: str
    trouble: str = ""
    waiting: bool = False
    since: float = 0.0
    """When its wait began or ended, if that is known."""
    prompts: tuple[OpenPrompt, ...] = ()


class Watch:
    def __init__(self, home: str, log_folder: Path) -> None:
        self.seen: Mapping[str, Seen] = {}
        """By thread. It is replaced whole, and never changed."""
        self._home, self._log = home, BlockLog(log_folder)
        self._sessions: Mapping[str, str] = {}
        self._asked = 0.0
        self._running = False
        self._lock, self._looked = threading.Lock(), threading.Event()

    def follow(self, sessions: Mapping[str, str]) -> Mapping[str, Seen]:
        """`sessions` has the session of each wanted thread. Only the call that connects waits, and only briefly."""
        with self._lock:
            self._sessions, self._asked = sessions, time.monotonic()
            if starting := bool(sessions) and not self._running:
                self._running = True
                self._looked.clear()
                self._fail("the Codex daemon does not answer")
                threading.Thread(target=self._run, name="codex-daemon", daemon=True).start()
        if starting:
            self._looked.wait(FIRST_LOOK)
        return self.seen

    def _wanted(self) -> bool:
        return bool(self._sessions) and time.monotonic() - self._asked < _UNASKED

    def _run(self) -> None:
        while True:
            try:
                with link.connected(self._home) as connection:
                    self._watch(connection)
            except Exception as error:  # Whatever it was, the last view must not stay up as if it were fresh.
                known = isinstance(error, DaemonError)
                self._fail(str(error) if known else f"the link to the Codex daemon failed ({type(error).__name__})")
                self._looked.set()
                time.sleep(HEARTBEAT)
            with self._lock:
                if not self._wanted():
                    self._running = False
                    return

    def _fail(self, trouble: str) -> None:
        self.seen = {thread: Seen(session, trouble) for thread, session in self._sessions.items()}

    def _watch(self, connection: Link) -> None:
        threads, troubles, beat = Threads(connection, self._heard), dict[str, str](), time.monotonic()
        while self._wanted():
            sessions = self._sessions
            wanted = sessions.keys()
            if time.monotonic() - beat >= HEARTBEAT:
                connection.ask("thread/loaded/list", shapes.Shape, limit=1)
                threads.stale |= troubles.keys()
                troubles, beat = {}, time.monotonic()
            for thread in threads.statuses.keys() - wanted:
                threads.forget(thread)
            for thread in (wanted - threads.statuses.keys() - troubles.keys()) | (threads.stale & wanted):
                try:
                    threads.look(thread)
                    troubles.pop(thread, None)
                except Declined as error:
                    troubles[thread] = str(error)
            self.seen = {
                thread: self._describe(threads, thread, session, troubles.get(thread, ""))
                for thread, session in sessions.items()
            }
            self._looked.set()
            threads.listen(_TICK)

    def _describe(self, threads: Threads, thread: str, session: str, trouble: str) -> Seen:
        if trouble or (status := threads.statuses[thread]).type == "notLoaded":
            return Seen(session, trouble or "the Codex daemon has not loaded it")
        before, prompts = self.seen.get(thread), threads.prompts(thread) if status.waiting else ()
        since = before.since if before else 0.0
        if before and not before.trouble and before.waiting != status.waiting:
            since = time.time()
        began = (each.about.started_at_ms / 1000 for each in prompts if each.about.started_at_ms)
        return Seen(session, "", status.waiting, min(began, default=since), prompts)

    def _heard(self, message: Message) -> None:
        if message.method == "hook/completed":
            completed = link.shaped(message.params, shapes.HookCompleted, message.method)
            if session := self._sessions.get(completed.thread_id):
                self._log.add(session, completed, message.emitted_at_ms / 1000 or time.time())


@cache
def watch_of(home: str, log_folder: Path) -> Watch:
    """Collectors and drivers come and go, and share one connection."""
    return Watch(home, log_folder)
