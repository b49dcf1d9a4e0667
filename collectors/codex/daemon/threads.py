"""What one connection knows of the daemon's threads."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from gatewatch.collectors.codex.daemon import shapes
from gatewatch.collectors.codex.daemon.link import Link, Message, shaped
from gatewatch.collectors.codex.daemon.prompts import FOR_A_PERSON, PATCH, OpenPrompt, read_prompt

_REPLAYED_WITHIN = 0.5


def status_of(link: Link, thread: str) -> shapes.Status:
    return link.ask("thread/read", shapes.ThreadRead, threadId=thread).thread.status


class Threads:
    """Only a thread in a turn is subscribed to: subscribing would load any other, or keep it loaded."""

    def __init__(self, link: Link, heard: Callable[[Message], None]) -> None:
        """`heard` gets each message too."""
        self.statuses: dict[str, shapes.Status] = {}
        self.stale: set[str] = set()
        """The threads that need a `look`."""
        self._link, self._heard = link, heard
        self._subscribed: set[str] = set()
        self._prompts: dict[int | str, OpenPrompt] = {}
        self._changes: dict[tuple[str, str], shapes.Item] = {}

    def prompts(self, thread: str) -> tuple[OpenPrompt, ...]:
        return tuple(each for each in self._prompts.values() if each.about.thread_id == thread)

    def look(self, thread: str) -> None:
        """The status is asked for again, since a notification may be old."""
        self.stale.discard(thread)
        self.statuses[thread] = status = status_of(self._link, thread)
        if status.type != "active":
            self._unsubscribe(thread)
        elif thread not in self._subscribed:
            self._link.ask("thread/resume", shapes.Shape, threadId=thread, excludeTurns=True)
            self._subscribed.add(thread)
            self.until(lambda: self.prompts(thread) or not self.statuses[thread].waiting, _REPLAYED_WITHIN)
            self.listen(0)
            if any(each.method == PATCH and each.changes is None for each in self.prompts(thread)):
                self._fetch_changes(thread)

    def forget(self, thread: str) -> None:
        self.statuses.pop(thread, None)
        self.stale.discard(thread)
        self._unsubscribe(thread)

    def listen(self, seconds: float) -> None:
        """Waits that long for a message, and takes those that have come with it."""
        deadline = time.monotonic() + _REPLAYED_WITHIN + seconds
        while time.monotonic() < deadline and (message := self._link.next(seconds)):
            self._take(message)
            self._heard(message)
            seconds = 0

    def until(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and (left := deadline - time.monotonic()) > 0:
            self.listen(left)
        return bool(condition())

    def _unsubscribe(self, thread: str) -> None:
        self._prompts = {key: each for key, each in self._prompts.items() if each.about.thread_id != thread}
        self._changes = {key: item for key, item in self._changes.items() if key[0] != thread}
        if thread in self._subscribed:
            self._subscribed.remove(thread)
            self._link.ask("thread/unsubscribe", shapes.Shape, threadId=thread)

    def _fetch_changes(self, thread: str) -> None:
        """A request is replayed to a late subscriber, and its patch is not. Only this call has an unfinished item."""
        page = {"limit": 1, "itemsView": "full"}
        if status_of(self._link, thread).type == "active":
            latest = self._link.ask(
                "thread/resume", shapes.LatestTurn, threadId=thread, excludeTurns=True, initialTurnsPage=page
            )
            for item in (item for turn in latest.initial_turns_page.data for item in turn.items if item.changes):
                self._changes[thread, item.id] = item
            for prompt in self.prompts(thread):
                self._open(prompt)

    def _open(self, prompt: OpenPrompt) -> None:
        item = self._changes.get((prompt.about.thread_id, prompt.about.item_id))
        self._prompts[prompt.request] = replace(prompt, changes=item.changes) if item else prompt

    def _take(self, message: Message) -> None:
        method, params = message.method, message.params
        if message.id is not None:
            if (
                method in FOR_A_PERSON
                and (prompt := read_prompt(message.id, message)).about.thread_id in self._subscribed
            ):
                self._open(prompt)
        elif method == "serverRequest/resolved":
            self._prompts.pop(shaped(params, shapes.Resolved, method).request_id, None)
        elif method == "thread/status/changed":
            changed = shaped(params, shapes.StatusChanged, method)
            if changed.status.type == "notLoaded":
                self._subscribed.discard(changed.thread_id)  # That ended with the thread, which may be loaded again.
            if changed.thread_id in self.statuses:
                self.statuses[changed.thread_id] = changed.status
                if changed.status.type != "active" or changed.thread_id not in self._subscribed:
                    self.stale.add(changed.thread_id)
        elif method == "item/started":
            started = shaped(params, shapes.AboutItem, method)
            if started.item.changes:
                self._changes[started.thread_id, started.item.id] = started.item
        elif method == "item/completed":
            ended = shaped(params, shapes.AboutItem, method)
            self._changes.pop((ended.thread_id, ended.item.id), None)
