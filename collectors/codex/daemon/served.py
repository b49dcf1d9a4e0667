"""Adds what the daemon says to the presences of the sessions that it holds."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gatewatch.model.process import Presence

if TYPE_CHECKING:
    from gatewatch.collectors.codex.daemon.watch import Seen, Watch

_DEFAULT_SOCKET = {"unix://", "--listen=unix://"}


class Served:
    def __init__(self, home: str, log_folder: Path, threads_of: Callable[[str], list[str]]) -> None:
        self._home, self._log_folder, self._threads_of = home, log_folder, threads_of
        self._watch: Watch | None = None

    def add_to(self, presences: list[Presence]) -> list[Presence]:
        held = {each.session: self._threads_of(each.session) for each in presences if _in_the_daemon(each)}
        if self._watch is None:
            if not held:
                return presences
            from gatewatch.collectors.codex.daemon.watch import watch_of  # `websockets` is slow to import.

            self._watch = watch_of(self._home, self._log_folder)
        seen = self._watch.follow({thread: session for session, threads in held.items() for thread in threads})
        return [
            _as_seen(each, seen[each.session], [seen[thread] for thread in held[each.session] if thread in seen])
            if each.session in held and each.session in seen
            else each
            for each in presences
        ]


def _in_the_daemon(presence: Presence) -> bool:
    """An editor's server has no socket, and a container's is a link to a path of its own."""
    listens = "app-server" in presence.arguments and not _DEFAULT_SOCKET.isdisjoint(presence.arguments)
    return listens and presence.process is not None and not presence.elsewhere


def _as_seen(presence: Presence, own: "Seen", threads: "list[Seen]") -> Presence:
    """The rollout still decides between working and idle, since the daemon may be ahead of it."""
    assert presence.process
    presence = replace(presence, process=replace(presence.process, served=not own.trouble, unserved=own.trouble))
    if own.trouble or not (waiting := [each for each in threads if each.waiting]):
        return replace(presence, status_since=max(presence.status_since, *(each.since for each in threads)))
    prompts = [prompt for each in waiting for prompt in each.prompts]
    return replace(
        presence,
        status="waiting",
        status_since=min(each.since for each in waiting),
        waiting_for="input needed" if prompts and prompts[0].questions else "permission prompt",
        prompts=tuple(prompt.id for prompt in prompts) or None,
    )
