"""Which client runs which session."""

from types import SimpleNamespace

import pytest

from gatewatch.collectors.gemini.clients import Client
from gatewatch.collectors.gemini.files import Typed
from gatewatch.collectors.gemini.matching import Chat, match


def client(started, *arguments):
    return Client(None, started, arguments, {}, has_terminal=True)


def headless(started, *flags, prompt="Go"):
    return client(started, "-p", prompt, *flags)


def chat(name, born, written=500, prompt="Go", finished=False, typed=()):
    typed = [Typed(*each, name) for each in typed]
    latest = SimpleNamespace(session=name, written=written, first_prompt=prompt, has_begun=bool(prompt), typed=typed)
    return Chat(born, latest, finished)


def ties(clients, chats, proofs=None, now=500):
    """For each session that is taken to be alive, its client's place, or None."""
    found = match(clients, chats, sorted(each for chat in chats for each in chat.latest.typed), proofs or {}, now)
    return {each.chat.latest.session: clients.index(each.client) if each.tied else None for each in found}


@pytest.mark.parametrize(
    ("clients", "chats", "wanted"),
    [
        ([headless(100)], [chat("old", 50, 60), chat("a", 103)], {"a": 0}),
        ([headless(100)], [chat("a", 103, 200), chat("killed", 300, 400)], {"a": 0}),
        ([headless(100), headless(105)], [chat("a", 103), chat("b", 108)], {"a": 0, "b": 1}),
        ([headless(100), headless(100.1)], [chat("a", 103), chat("b", 103.1)], {"a": None, "b": None}),
        ([headless(100)], [chat("killed", 102, 499), chat("a", 103, 400)], {"killed": None}),
        ([headless(100)], [chat("done", 102, 110, finished=True), chat("a", 103)], {"a": 0}),
        ([headless(100), headless(101)], [chat("a", 102)], {"a": None}),
        ([headless(100, prompt="B"), headless(100)], [chat("a", 103), chat("b", 104, prompt="B")], {"a": 1, "b": 0}),
        ([headless(100, "--resume"), headless(101)], [chat("a", 5), chat("b", 104)], {"a": 0, "b": 1}),
        ([headless(100, "--resume=b")], [chat("a", 5), chat("b", 6)], {"b": 0}),
        ([headless(100, "-r", "latest")], [chat("a", 5), chat("b", 6, 400)], {"a": None}),
        ([client(100), headless(100)], [chat("a", 103), chat("b", 103, typed=[(110, "Go")])], {"a": 1, "b": 0}),
        ([client(100)], [chat("a", 103, typed=[(200, "/clear")]), chat("b", 201, prompt="")], {"b": 0}),
        ([client(100)], [chat("a", 103, 150, typed=[(200, "/resume")]), chat("b", 5)], {"b": 0}),
        ([client(100)], [chat("a", 103, 120, typed=[(110, "Go")]), chat("quit", 300, typed=[(301, "Go")])], {"a": 0}),
        ([client(100, "--acp")], [chat("a", 103)], {"a": None}),
    ],
)
def test_only_a_reading_that_stands_alone_ties(clients, chats, wanted):
    assert ties(clients, chats) == wanted


def test_one_hooks_environment_settles_both_of_two():
    clients = [headless(100), headless(100)]
    assert ties(clients, [chat("a", 103), chat("b", 103)], {clients[0]: "b"}) == {"a": 1, "b": 0}


def test_a_client_that_is_starting_does_not_take_a_finished_session():
    assert ties([headless(100)], [chat("a", 101, 102, finished=True)], now=105) == {}


def test_a_tui_is_followed_out_of_a_session_that_it_has_deleted():
    (found,) = match([client(100)], [chat("old", 5)], [Typed(110, "/resume", "deleted")], {}, 500)
    assert (found.chat.latest.session, found.tied) == ("old", True)
