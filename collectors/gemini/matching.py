"""Infers which of a project's clients runs which of its sessions. Where two readings fit, it ties nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from gatewatch.collectors.gemini.clients import Client
from gatewatch.collectors.gemini.files import Typed
from gatewatch.collectors.gemini.transcripts import Transcript

_USUAL_START, _SLOWEST_START = 30.0, 120.0
_RACE = 10.0
"""Of two sessions that begin this close together, the first may be that of the later client."""
_CLEARS, _RESUMES = ("/clear", "/new"), ("/resume", "/chat")


class Chat(NamedTuple):
    """One session, which may have several files."""

    born: float
    latest: Transcript
    finished: bool
    """Its last turn is over, and no hook of the project's clients can still be judging it."""


class Match(NamedTuple):
    chat: Chat
    client: Client
    tied: bool
    """If not, the session is only likely to be alive, and `client` is one that could be running it."""
    proven: bool = False


def match(
    clients: list[Client], chats: list[Chat], typed: list[Typed], proofs: dict[Client, str], now: float
) -> Iterator[Match]:
    """`proofs` are the sessions that the clients' hooks were seen to have."""
    options, proven = dict[Client, list[Chat]](), set()
    for client in clients:
        own = [each for each in typed if each.time >= client.started]
        names = [proofs[client]] if client in proofs else client.values("--session-id") + client.values("--resume")
        named = next((chat for chat in chats if chat.latest.session in names), None)
        trails = _trails(client, chats, own, now)
        if named:
            trails = [trail for trail in trails if named in trail] or _followed(
                [named], named.latest.session, chats, own
            )
        options[client] = list({trail[-1].latest.session: trail[-1] for trail in trails if trail}.values())
        if options[client] == [named]:
            proven.add(client)
    _eliminate(options)
    claims = [found[0] for found in options.values() if len(found) == 1]
    shown: list[Chat] = []
    for client, found in sorted(options.items(), key=lambda item: len(item[1])):
        if free := [chat for chat in found if chat not in shown]:
            shown.append(chat := max(free, key=lambda chat: chat.latest.written))
            tied = len(found) == 1 and claims.count(chat) == 1 and not client.serves_an_editor
            yield Match(chat, client, tied, tied and client in proven)


def _trails(client: Client, chats: list[Chat], typed: list[Typed], now: float) -> list[list[Chat]]:
    """Each way in which it may have gone from session to session."""
    logs = {each.log for each in typed}
    fitting = [chat for chat in chats if chat.latest.written >= client.started and _same_kind(client, chat, logs)]
    if client.serves_an_editor:
        return [[chat] for chat in fitting]
    firsts = _first_sessions(client, fitting)
    if client.headless:
        # It exits with its turn, unless something unseen holds it. While it starts, its own file may be yet to come.
        is_held = len(firsts) == 1 and firsts[0].born - _SLOWEST_START <= client.started < now - _USUAL_START
        return [[chat] for chat in firsts if is_held or not (chat.finished and chat.latest.has_begun)]
    if firsts:
        return [trail for chat in firsts for trail in _followed([chat], chat.latest.session, chats, typed)]
    # It deletes a session that is left unused, but not the log of the command that left it.
    deleted = logs - {chat.latest.session for chat in chats}
    return [trail for log in sorted(deleted) for trail in _followed([], log, chats, typed)]


def _first_sessions(client: Client, chats: list[Chat]) -> list[Chat]:
    if client.values("--resume"):
        return [chat for chat in chats if chat.born < client.started]
    found = [chat for chat in chats if chat.born >= client.started and _same_prompt(client, chat)]
    first = min((chat.born for chat in found), default=0.0)
    if first <= client.started + _SLOWEST_START:
        return _earliest(found)
    return found if client.headless else []  # It may have waited for its input.


def _earliest(chats: list[Chat]) -> list[Chat]:
    first = min((chat.born for chat in chats), default=0.0)
    return [chat for chat in chats if chat.born <= first + _RACE]


def _same_kind(client: Client, chat: Chat, logs: set[str]) -> bool:
    """Only the TUI logs what is typed."""
    if client.headless or client.serves_an_editor:
        return chat.latest.session not in logs
    return chat.latest.session in logs or not chat.latest.has_begun or chat.born < client.started


def _same_prompt(client: Client, chat: Chat) -> bool:
    given = next(iter(client.values("--prompt") + client.values("--prompt-interactive")), "").strip()
    # The client expands a slash command, and a file that is named with `@`.
    return given.startswith("/") or "@" in given or not chat.latest.first_prompt or given in chat.latest.first_prompt


def _followed(trail: list[Chat], log: str, chats: list[Chat], typed: list[Typed]) -> list[list[Chat]]:
    """A TUI's log shows the commands by which it has left a session."""
    trails = [trail]
    for entry in (entry for entry in typed if entry.log == log):
        command = entry.text.partition(" ")[0]
        if command in _CLEARS:
            later = _earliest([chat for chat in chats if entry.time <= chat.born <= entry.time + _SLOWEST_START])
        elif command in _RESUMES:
            later = [chat for chat in chats if chat.born < entry.time <= chat.latest.written]
        else:
            continue
        if later:
            # After a `/resume` that was given up, the session itself is among these once it is written to.
            seen = list({chat.latest.session: chat for each in trails for chat in each}.values())
            trails = [[*seen, chat] for chat in later]
    return trails


def _eliminate(options: dict[Client, list[Chat]]) -> None:
    """A session that is one client's only option is no option of the others'."""
    while True:
        taken = [found[0] for found in options.values() if len(found) == 1]
        narrowed = {
            client: rest
            for client, found in options.items()
            if (rest := [chat for chat in found if chat not in taken]) and len(rest) < len(found)
        }
        if not narrowed:
            return
        options |= narrowed
