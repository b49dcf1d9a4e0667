import os
import shutil
import threading

import pytest
import watchfiles
import zstandard

from gatewatch.collectors import tail
from gatewatch.engine.transcripts import ingest
from gatewatch.engine.transcripts.timeline import Timeline
from tests.support.transcript import Transcript
from tests.support.views import counts, stored_refusals


def blocks(snapshot):
    return sum(gate.blocks for session in snapshot.sessions for gate in session.gates)


def feedback(chat, reason="No"):
    return chat.line("user", isMeta=True, message={"content": f"Stop hook feedback:\n[r.sh]: {reason}"})


def test_a_half_written_line_waits(chat, engines):
    engine, line = engines(), feedback(chat)
    chat.raw(line[:50])
    assert (blocks(snapshot := engine.refresh()), snapshot.skipped) == (0, {})
    chat.raw(line[50:-1])
    assert blocks(engine.refresh()) == 1
    chat.raw(b"\n")
    assert (blocks(snapshot := engine.refresh()), snapshot.skipped) == (1, {})


@pytest.mark.parametrize(
    ("spoil", "skipped"),
    [
        (lambda line: b"\0" * 500 + line, 0),
        (lambda line: b"\xef\xbb\xbf" + line, 0),
        (lambda line: line[:-1] + b"\r\n", 0),
        (lambda line: line.replace(b"No", rb"\ud83d"), 0),
        (lambda line: line.replace(b"No", rb"C:\x"), 0),
        (lambda line: line.replace(b"No", b"\xff\xe2\x80\xa8"), 0),
        (lambda line: b'{"type":"mode"}' + line, 0),
        (lambda line: b'{"type":"user","message":{"content":[{"type":"text"},{"cut' + line, 1),
        (lambda line: b"garbage\n[1]\n" + b"[" * 5000 + b"\n" + line, 3),
        (lambda line: b'{"type":"user","sessionId":"x","message":7}\n{"type":"unheard-of"}\n\n' + line, 1),
    ],
)
def test_a_whole_record_survives_damage_beside_it(chat, engines, spoil, skipped):
    snapshot = (chat.raw(spoil(feedback(chat))), engines().refresh())[1]
    assert (blocks(snapshot), sum(snapshot.skipped.values())) == (1, skipped)
    assert engines().refresh().skipped == snapshot.skipped


def test_an_oversized_line_is_skipped_with_a_notice(chat, engines, monkeypatch):
    monkeypatch.setattr(tail, "LONGEST_LINE", 1 << 20)
    engine = engines()
    chat.raw(b"x" * (3 << 20))
    engine.refresh()
    chat.raw(b"x" * 100 + b"\n").blocked_stops(1)
    snapshot = engine.refresh()
    assert (blocks(snapshot), snapshot.skipped) == (1, {str(chat.path): 1})
    assert "over 64 MB" in snapshot.notices[0].text


def test_truncation_and_replacement_start_again(chat, engines):
    engine = engines()
    chat.blocked_stops(3)
    assert blocks(engine.refresh()) == 3
    chat.path.write_bytes(b"")
    chat.prompt().blocked_stops(1, "a.sh")
    assert counts(engine.refresh().sessions[0]) == {"a.sh": (1, 1, 1)}
    chat.path.unlink()
    chat.prompt().blocked_stops(5, "b.sh")
    assert counts(engine.refresh().sessions[0]) == {"b.sh": (5, 5, 5)}
    assert len(stored_refusals(engine)) == 9


def test_a_move_keeps_the_session_and_deletion_keeps_the_history(claude, chat, engines):
    engine = engines()
    chat.blocked_stops(2)
    engine.refresh()
    (claude / "projects/worktree").mkdir()
    chat.path = chat.path.rename(claude / "projects/worktree" / chat.path.name)
    chat.blocked_stops(1)
    assert [(counts(s), s.files[""]) for s in engine.refresh().sessions] == [({"review.sh": (3, 3, 3)}, str(chat.path))]
    chat.path.unlink()
    assert (engine.refresh().sessions, len(stored_refusals(engine))) == ([], 3)
    assert engine.db.execute("SELECT count(*) FROM file_states").fetchone() == (0,)


def test_what_cannot_be_read_is_reported_and_stops_nothing(chat, engines):
    chat.path.with_name("folder.jsonl").mkdir()
    os.mkfifo(chat.path.with_name("pipe.jsonl"))
    chat.path.with_name("loop.jsonl").symlink_to("loop.jsonl")
    snapshot = engines().refresh()
    assert (len(snapshot.sessions), len(snapshot.unreadable)) == (1, 3)


def test_a_restart_reads_on_from_the_stored_offset(chat, engines, monkeypatch):
    chat.blocked_stops(2)
    engines().refresh()
    chat.blocked_stops(1)
    taken, batches = [], tail.Tail.batches
    monkeypatch.setattr(tail.Tail, "batches", lambda *given: (taken.extend(b) or b for b in batches(*given)))
    assert (blocks(engines().refresh()), len(taken)) == (3, 2)


def test_a_compressed_file_goes_on_from_the_plain_ones_offset(scratch):
    plain, packed = scratch / "a.jsonl", scratch / "a.jsonl.zst"
    plain.write_bytes(b"".join(b'{"n":%d}\n' % n for n in range(50_000)))
    with tail.Tail(str(plain), tail.Cursor()) as first:
        taken = len(list(first.records(100_000)))
    packed.write_bytes(zstandard.compress(plain.read_bytes()))
    with tail.Tail(str(packed), first.cursor) as second:
        assert [record["n"] for record in second.records(1 << 30)] == list(range(taken, 50_000))


def test_worker_processes_give_the_result_of_one_read(claude, paths, engines, monkeypatch):
    for count in range(1, 9):
        Transcript(claude).prompt().deny().blocked_stops(count, tool_between=True)
    alone = engines()
    expected = (alone.refresh().sessions, sorted(stored_refusals(alone, "id, hook, tokens")))
    shutil.rmtree(paths.state_dir)
    monkeypatch.setattr(ingest, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(ingest, "_BATCH", 1000)
    monkeypatch.setattr(ingest.Ingest, "_advance", None)
    pooled = engines()
    assert (pooled.refresh().sessions, sorted(stored_refusals(pooled, "id, hook, tokens"))) == expected


def follow_until(snapshots, condition):
    return next(snapshot for snapshot, _ in zip(snapshots, range(60), strict=False) if condition(snapshot))


def test_following_finds_a_config_folder_that_is_made_later_and_made_again(claude, engines):
    snapshots = engines().follow(threading.Event())
    assert next(snapshots).sessions == []
    for count in (1, 2):
        chat = Transcript(claude).prompt().blocked_stops(count)
        follow_until(snapshots, lambda snapshot, count=count: blocks(snapshot) == count)
        chat.blocked_stops(2)
        follow_until(snapshots, lambda snapshot, count=count: blocks(snapshot) == count + 2)
        shutil.rmtree(claude)
        follow_until(snapshots, lambda snapshot: not snapshot.sessions)
    snapshots.close()


def test_without_file_events_it_polls_and_says_so(chat, engines, monkeypatch):
    def exhausted(*roots, **options):
        raise OSError("OS file watch limit reached.")

    monkeypatch.setattr(watchfiles, "watch", exhausted)
    snapshots = engines().follow(threading.Event())
    assert "polling" in follow_until(snapshots, lambda snapshot: snapshot.notices).notices[0].text
    chat.blocked_stops(1)
    follow_until(snapshots, blocks)
    snapshots.close()


def test_live_sessions_come_first_while_history_loads(claude, chat, engines, clients, monkeypatch):
    monkeypatch.setattr(ingest, "_WORTH_WORKERS", 0)
    chat.blocked_stops(3).register(clients().pid)
    for _ in range(250):
        Transcript(claude).prompt().say()
    snapshots = engines().follow(threading.Event())
    first = next(snapshots)
    assert ([session.id for session in first.sessions], blocks(first), bool(first.progress)) == ([chat.id], 3, True)
    assert len(next(snapshot for snapshot in snapshots if not snapshot.progress).sessions) == 251
    snapshots.close()


def test_the_timeline_follows_the_transcript(chat, look):
    chat.deny().blocked_stops(1)
    timeline = Timeline(look())
    assert [moment.label for moment in timeline.read()] == ["prompt", "Bash", "deny", "says", "block"]
    chat.run(command="make")
    assert timeline.read()[-1].text == "make"


def test_no_secret_is_stored(paths, chat, engines):
    secret = "ghp_" + "a1B2" * 9
    chat.deny(f"TOKEN={secret} g.sh", f"saw {secret}", command=f"echo {secret}").deny(None, secret)
    chat.say(f"Retrying {secret}").feedback(reason=secret).call(command=f"echo {secret}")
    engines().refresh()
    for file in paths.state_dir.iterdir():
        assert secret.encode() not in file.read_bytes()
        assert file.stat().st_mode & 0o077 == 0
