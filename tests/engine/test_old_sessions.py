import random
import time

import pytest
from msgspec.structs import replace

from gatewatch.detect.incidents import find_incidents, summarise_gates
from gatewatch.detect.status_word import worst_first
from gatewatch.engine import sessions
from gatewatch.engine.transcripts.catalogue import _named, named_after
from gatewatch.hosts.wire.codec import decode, encode
from gatewatch.model.session import Session
from tests.support.transcript import Transcript


@pytest.fixture
def chats(claude):
    """Two recent and six old ones, which share gates."""
    made = []
    for days in range(8):
        chat = Transcript(claude, start=time.time() - 600 - 86400 * days * (days > 1))
        chat.prompt(f'Mend "it" \\ {days} é' + " and more" * days).blocked_stops(days % 5 + 1, f"gate{days % 3}.sh")
        made.append(chat)
    return made


def following(engine):
    engine._advance(None, to_the_end=True)
    return engine._snapshot(everything=True, once=False)


def assert_as_if_read_anew(snapshot, engines):
    plain = sorted(engines().refresh(everything=True).sessions, key=worst_first)
    assert [replace(each, activity={}) for each in snapshot.sessions] == [replace(each, activity={}) for each in plain]
    assert (snapshot.gates, snapshot.incidents, snapshot.older) == (summarise_gates(plain), find_incidents(plain), 0)


def test_old_sessions_follow_their_files(chats, engines):
    engine = engines()
    assert_as_if_read_anew(following(engine), engines)
    chats[0].blocked_stops(2, "gate2.sh")
    chats[3].blocked_stops(1, "gate0.sh")
    chats[4].now = time.time() - 5
    chats[4].prompt().say()
    chats[5].path.unlink()
    snapshot = following(engine)
    assert len(snapshot.sessions) == 7
    assert_as_if_read_anew(snapshot, engines)


def test_a_recent_session_stays_listed_as_it_grows_old(chats, engines):
    ahead = [0]
    engine = engines(clock=lambda: time.time() + ahead[0])
    before = following(engine)
    ahead[0] = 3 * 86400
    assert [each.id for each in following(engine).sessions] == [each.id for each in before.sessions]


def test_a_snapshot_does_no_work_for_an_old_session(chats, engines, monkeypatch):
    engine, ranked = engines(), []
    before = following(engine)
    monkeypatch.setattr(sessions.Sessions, "_signature", lambda _, key, presence: ranked.append(key) or "")
    chats[0].say()
    same = {id(each) for each in before.sessions} & {id(each) for each in following(engine).sessions}
    assert (ranked, len(same)) == ([chats[0].id], 7)


def test_old_sessions_come_in_parts_and_the_rest_are_counted(chats, engines, monkeypatch):
    monkeypatch.setattr(sessions, "_OLD_AT_LEAST", 4)
    monkeypatch.setattr(sessions, "_OLD_SECONDS", 0)
    first = following(engine := engines())
    assert ({each.id for each in first.sessions}, first.older) == ({chat.id for chat in chats[:6]}, 2)
    assert engine._pipeline().behind
    assert_as_if_read_anew(following(engine), engines)
    assert not engine._pipeline().behind


def test_packed_offers_cross_a_link_whole(chats, engines):
    packed = following(engines()).session(chats[7].id)
    arrived = decode(encode(packed), Session)
    assert (type(packed.offers) is dict, arrived == packed) == (False, True)
    assert packed.title in arrived.offers["kill"]


def test_files_are_found_by_their_sessions_names():
    chooser = random.Random(0)
    for _ in range(200):
        paths, wanted = (["".join(chooser.choices("ab/", k=size)) for _ in range(4)] for size in (6, 3))
        assert _named(paths, wanted) == [path for path in paths if named_after(path, wanted)]
