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


def match(clients: list[Client], chats: list[Chat], proofs: dict[Client, str], now: float) -> Iterator[Match]:
    """`proofs` are the sessions that the clients' hooks were seen to have."""
    by_id = {chat.latest.session: chat for chat in chats}
    options, proven = dict[Client, list[Chat]](), set()
    for client in clients:
        names = (proofs.get(client, ""), *client.values("--session-id"), *client.values("--resume"))
        named = next((by_id[name] for name in names if name in by_id), None)
        firsts = [named] if named else _first_sessions(client, chats, now)
        found = firsts if client.headless else [each for first in firsts for each in _moved_on(client, first, chats)]
        options[client] = list({each.latest.session: each for each in found}.values())
        if named and options[client] == [named]:
            proven.add(client)
    _eliminate(options)
    claims = [found[0] for found in options.values() if len(found) == 1]
    shown: list[Chat] = []
    for client, found in sorted(options.items(), key=lambda item: len(item[1])):
        if free := [chat for chat in found if chat not in shown]:
            shown.append(chat := max(free, key=lambda chat: chat.latest.written))
            tied = len(found) == 1 and claims.count(chat) == 1 and not client.serves_an_editor
            yield Match(chat, client, tied, tied and client in proven)


def _first_sessions(client: Client, chats: list[Chat], now: float) -> list[Chat]:
    """Those that it may have begun with."""
    fitting = [chat for chat in chats if chat.latest.written >= client.started and _same_kind(client, chat)]
    if client.values("--resume"):
        found = [chat for chat in fitting if chat.born < client.started]
    else:
        found = [chat for chat in fitting if chat.born >= client.started and _same_prompt(client, chat)]
        first = min((chat.born for chat in found), default=0.0)
        if first <= client.started + _SLOWEST_START and found and not client.serves_an_editor:
            found = [chat for chat in found if chat.born <= first + _RACE]
        elif not (client.headless or client.serves_an_editor):
            found = [chat for chat in fitting if _typed_since(client, chat)]  # It drops an unused session on /resume.
    if not client.headless:
        return found
    # It exits with its turn, unless something unseen holds it. While it starts, its own file may be yet to come.
    going = [chat for chat in found if not (chat.finished and chat.latest.has_begun)]
    is_held = (
        len(found) == 1 and found[0].born <= client.started + _SLOWEST_START and now > client.started + _USUAL_START
    )
    return found if is_held else going


def _same_kind(client: Client, chat: Chat) -> bool:
    """Only the TUI logs what is typed."""
    typed = bool(_typed_since(client, chat))
    if client.headless or client.serves_an_editor:
        return not typed
    return typed or not chat.latest.has_begun or chat.born < client.started


def _same_prompt(client: Client, chat: Chat) -> bool:
    given = next(iter(client.values("--prompt") + client.values("--prompt-interactive")), "").strip()
    # The client expands a slash command, and a file that is named with `@`.
    return given.startswith("/") or "@" in given or not chat.latest.first_prompt or given in chat.latest.first_prompt


def _typed_since(client: Client, chat: Chat) -> list[Typed]:
    return [each for each in chat.latest.typed if each.time >= client.started]


def _moved_on(client: Client, chat: Chat, chats: list[Chat], since: float = 0.0) -> list[Chat]:
    """Where a TUI may be now. The command that leaves a session is the last thing typed in it."""
    typed = _typed_since(client, chat)
    if not typed or (last := typed[-1]).time <= since:
        return [chat]
    command, others = last.text.partition(" ")[0], [other for other in chats if other is not chat]
    if command in _CLEARS:
        later = [other for other in others if last.time <= other.born <= last.time + _SLOWEST_START]
        later = [other for other in later if other.born <= min(each.born for each in later) + _RACE]
    elif command in _RESUMES:
        later = [other for other in others if other.born < last.time <= other.latest.written]
    else:
        later = []
    later = [other for other in later if _same_kind(client, other)]
    return [each for other in later for each in _moved_on(client, other, chats, last.time)] or [chat]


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
