"""Rankings are read from packs, and must be what one plain query over the refusals gives."""

import random
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.config.detection import GateConfig
from gatewatch.history import names, pack_upkeep, packs, purge, ranking, shares
from gatewatch.history.filters import matching
from gatewatch.history.lint import WITHOUT_MESSAGE
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.history.outcomes import OUTCOME
from gatewatch.model.gate import Gate
from gatewatch.model.history import Filter, Share
from gatewatch.model.places import as_in_main_checkout
from gatewatch.model.recipes import LoopSeen, gate_mark
from gatewatch.model.refusal import Episode, HistoryRows, Refusal, RefusalCost
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import database, history, identities, loops, migrations, salvage
from gatewatch.store.identities import GateNames, Identity

START = 1_790_000_000.0
HOOKS = ["./a.sh", "b.sh", "c.sh", None]
FILTERS = [
    Filter(),
    Filter(words="red"),
    Filter(words="!red", since=START + 200, until=START + 900),
    Filter(text="call 1"),
    Filter().having("kind", "user", "rule"),
    Filter().having("session", "s3"),
    Filter(share=Share(("s1", "s2"))).having("project", "/app"),
]
ATTEMPTS = """CASE WHEN ?1 IN ('Stop', 'SubagentStop') AND messages > 1 THEN (
    SELECT count(DISTINCT attempt) FROM refusals WHERE episode = ?2 AND attempt >= ?3 AND coalesce(hook, gate) = ?4
) ELSE attempts - ?3 + 1 END"""


def plain(db, wanted, gates, on_purpose):
    matches, parameters = matching(db, wanted.unless_named(*(["user"] if gates else WITHOUT_MESSAGE)))
    query = f"""SELECT coalesce(nullif(episode, ''), id), {shares.KEYS["gate" if gates else "message"]},
        session, event, hook, command, gate, attempt, seq, id, tokens, seconds
        FROM refusals WHERE seq IN ({matches}) ORDER BY 1, 2, attempt, seq"""
    parts, groups = {}, {}
    for episode, key, *row in db.execute(query, parameters).fetchall():
        parts.setdefault((episode, key), []).append(row)
    for (episode, key), rows in parts.items():
        session, event, hook, command, gate, first = rows[0][:6]
        query = f"SELECT {ATTEMPTS}, ({OUTCOME}) = 'got-through' FROM episodes WHERE id = ?2"
        tries, hole = db.execute(query, (event, episode, first, hook or gate)).fetchone() or (1, 0)
        cost = max(1, tries), sum(row[8] for row in rows), sum(row[9] for row in rows)
        if event and on_purpose(session, event, hook, command, gate):
            cost = 1, 0, 0
        if gates:
            known = identities.load(db, session)
            plugin = names.gate_names(known, event, hook, gate).plugin
            key = f"{plugin} {as_in_main_checkout(key, known.checkout, known.repository)}".lstrip()
        groups.setdefault(key, []).append((max(row[6:8] for row in rows), session, len(rows), *cost, hole))
    found = []
    for key, each in groups.items():
        latest, sessions, refusals, tries, tokens, seconds, holes = zip(*each, strict=True)
        found.append((
            sum(refusals), sum(tries) / len(each), len(each), sum(tokens),
            key, max(latest)[1], len(set(sessions)), max(tries), sum(seconds), sum(holes),
        ))  # fmt: skip
    return sorted(found, key=lambda row: (row[0], row[3]) if gates else row[1:4], reverse=True)


def figures(costs):
    return [
        (c.refusals, c.attempts, c.episodes, c.tokens, c.key, c.latest.id, c.sessions, c.most_attempts, c.seconds,
         c.got_through)
        for c in costs
    ]  # fmt: skip


def assert_plain(db, filters=None, config=None, sessions=()):
    def on_purpose():
        return OnPurpose(Snapshot(0, list(sessions)), config or Config(), db)

    for wanted in filters or [Filter()]:
        for gates, rank in ((False, ranking.by_message), (True, ranking.by_gate)):
            expected = plain(db, wanted, gates, on_purpose())
            assert expected
            assert figures(rank(db, wanted, on_purpose())) == expected


def episode_rows(chance, name):
    """Its refusals are far apart and out of order, and a fork may have gone on with it."""
    session, when, stop = f"s{chance.randrange(6)}", START + chance.uniform(0, 1000), chance.random() < 0.3
    rows = HistoryRows()
    for number in range(chance.choice([1, 1, 2, 5])):
        kind = "hook" if stop else chance.choice(["hook", "hook", "rule", "user", "git-hook"])
        message = chance.choice(["red", "green", "red alert", f"only {name}"])
        owner = "fork" if chance.random() < 0.1 else session
        one = Refusal(f"{name}-{number}", when + chance.uniform(-20, 90), owner, "claude-code", "/app", kind, message)
        one.project, one.input = "/tree" if owner == "s0" else "/app", f"call {chance.randrange(3)}"
        if kind == "hook":
            one.event, one.hook = "Stop" if stop else "PreToolUse", chance.choice(HOOKS)
            one.gate = f"{one.event} {one.hook or '? ' + message}"
        one.episode, one.attempt = f"{name}-0" if chance.random() < 0.9 else "", number // 2 + 1
        one.tokens, one.seconds = chance.choice([0, 0, 0, 700]), chance.randrange(8) / 4
        rows.refusals.append(one)
    if (first := rows.refusals[0]).episode:
        outcome = chance.choice(["got-through", "gave-up"])
        episode = Episode(first.episode, session, 0, "x", when, when + 90, one.attempt, 1, chance.choice([1, 2]))
        rows.episodes.append(replace(episode, outcome=outcome))
    else:
        rows.refusals = [replace(each, episode="") for each in rows.refusals]
    return rows


def origin(source):
    return HookDef("PreToolUse", "b.sh", "b.sh", source, "user")


def fill(db):
    chance = random.Random(1)
    with database.transaction(db):
        for number in range(60):
            history.save(
                db, episode_rows(chance, "e" + "".join(chance.choices("abcdefgh", k=3)) + chr(97 + number % 26))
            )
        identities.save(db, "s0", Identity(project="/tree", checkout="/tree", repository="/app"))
        for session, source in (("s1", "/one/hooks.json"), ("s2", "/two/hooks.json")):
            gates = {"PreToolUse b.sh": GateNames(plugin=source[1:4], origin=origin(source))}
            identities.save(db, session, Identity(project="/app", gates=gates))


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(packs, "SIZE", 12)


@pytest.fixture
def path(paths):
    return paths.state_dir / "gatewatch.db"


@pytest.fixture
def db(path):
    with closing(database.connect(path)) as db:
        fill(db)
        packs.fill(db)
        assert stored(db) > 10
        yield db


def stored(db):
    return db.execute("SELECT count(*) FROM refusal_packs").fetchone()[0]


def test_under_any_filter_a_ranking_is_the_plain_one(db):
    assert_plain(db, FILTERS)
    whole = ranking.by_message(db, Filter())
    assert all(ranking.by_message(db, Filter(), limit=limit) == whole[:limit] for limit in (0, 1, 9, 14, 999))


def test_what_was_wanted_or_bypassed_is_decided_at_each_ranking(db):
    before = ranking.by_gate(db, Filter())
    db.execute(
        """INSERT INTO audit (time, actor, action, session, target, reason, result, detail, grant_id)
        VALUES (0, 'operator', 'bypass', '', '', '', 'applied', '', 'g')"""
    )
    assert sum(cost.got_through for cost in ranking.by_gate(db, Filter())) < sum(cost.got_through for cost in before)
    loops.save(
        db, "s4", {"ralph-loop": LoopSeen(True, (gate_mark("Stop c.sh"), gate_mark("Stop b.sh")), 0, "s4", True)}
    )
    sessions = [
        Session(
            key,
            "claude-code",
            "/app",
            "",
            "idle",
            gates=[Gate("k", "Stop", "./a.sh", "", "named", expected=key == "s3")],
        )
        for key in ("s3", "s5")
    ]
    for rules in ([], [GateConfig("a.sh", True)], [GateConfig("b.sh", True, source="/one/")]):
        assert_plain(db, FILTERS[:2], Config(gate=rules), sessions)


def test_no_change_leaves_a_pack_stale(db):
    chance = random.Random(2)

    def pick():
        rows = db.execute(f"SELECT {history.REFUSAL_COLUMNS} FROM refusals WHERE episode != '' ORDER BY seq").fetchall()
        return Refusal(*chance.choice(rows))

    changes = [
        lambda one: history.save(db, HistoryRows([replace(one, id=f"{one.id}+", time=START + 2000, attempt=9)])),
        lambda one: history.save(db, HistoryRows([replace(one, id=f"{one.id}-", time=START - 500)])),
        lambda one: history.save(db, HistoryRows([replace(one, time=START + 3000, born=-1, episode="moved")])),
        lambda one: history.save(db, HistoryRows(costs=[RefusalCost(one.id, one.session, 12345)])),
        lambda one: history.save(db, HistoryRows(episodes=[Episode(one.episode, one.session, 0, "x", 0, 0, 40)])),
        lambda one: history.name_refusals(db, [one.id], "named.sh", "named"),
        lambda one: purge.erase(db, [one.episode]),
        lambda one: identities.save(db, one.session, Identity(checkout=one.project, repository="/elsewhere")),
        lambda one: db.execute("DELETE FROM remembered WHERE session = 'identity of s0'"),
    ]
    for change in changes:
        change(pick())
        assert_plain(db)


def test_a_ranking_reads_only_the_refusals_that_changed_or_are_newest(db, monkeypatch):
    read, row = [], shares.Row
    monkeypatch.setattr(shares, "Row", lambda *values: read.append(values) or row(*values))
    identities.save(db, "s0", Identity("Another task", "/tree", "/tree", "/app", turn=5))
    history.save(db, HistoryRows([Refusal("new", START + 5000, "s9", "claude-code", "/app", "rule", "red")]))
    ranking.by_gate(db, Filter().having("kind", "rule"))
    assert 0 < len(read) < db.execute("SELECT count(*) FROM refusals").fetchone()[0] / 2


def test_purged_text_is_in_no_pack(db, path):
    (message,) = db.execute("SELECT message FROM refusals WHERE message GLOB 'only *' ORDER BY seq").fetchone()
    assert db.execute("SELECT 1 FROM refusal_packs WHERE instr(pack, ?)", (message.encode(),)).fetchone()
    purge.erase(db, [each.id for each in purge.doomed(db, Filter(text=message))])
    purge.compact(db)
    assert message.encode() not in path.read_bytes()


def test_a_damaged_pack_or_another_versions_is_made_again(db):
    for damage in ("pack = zeroblob(90)", "last = last + 99999999999", "version = '0.0'"):
        db.execute(f"UPDATE refusal_packs SET {damage} WHERE rowid IN (SELECT rowid FROM refusal_packs LIMIT 3)")
        assert_plain(db)
    assert not db.execute("SELECT 1 FROM refusal_packs WHERE version = '0.0' OR length(pack) = 90").fetchone()


def test_a_ranking_does_not_wait_for_a_writer(db, path):
    db.execute("DELETE FROM refusal_packs")
    with closing(database.connect(path)) as other, database.transaction(other):
        assert_plain(db)
    assert not stored(db)


def test_a_salvaged_database_ranks_the_same(db, path):
    before = ranking.by_gate(db, Filter())
    salvage.rebuild(path)
    with closing(database.connect(path)) as fresh:
        assert not stored(fresh)
        assert ranking.by_gate(fresh, Filter()) == before


def test_version_2_is_migrated_while_its_process_goes_on_writing(path, monkeypatch):
    with monkeypatch.context() as earlier:
        scripts = [script for script in migrations._scripts() if script[0] <= 2]
        earlier.setattr(migrations, "_scripts", lambda: scripts)
        old = database.connect(path)
    with closing(old):
        fill(old)
        with pytest.raises(sqlite3.OperationalError):
            stored(old)
        with closing(database.connect(path)) as db:
            assert_plain(db)
            assert stored(db)
            history.save(old, episode_rows(random.Random(3), "late"))
            old.execute("UPDATE refusals SET tokens = 5 WHERE session = 's1'")
            assert_plain(db)


def test_the_engine_packs_a_backlog_a_little_at_a_time(db, monkeypatch):
    whole, upkeep = stored(db), pack_upkeep.Packing(db)
    db.execute("DELETE FROM refusal_packs")
    upkeep.enrich(Snapshot(START), once=True)
    assert not stored(db)
    monkeypatch.setattr(pack_upkeep, "_MOST_LOOSE", 50)
    upkeep.enrich(Snapshot(START + 3600), once=False)
    assert stored(db) == len(shares.KEYS)
    upkeep.enrich(Snapshot(START + 3601), once=True)
    assert stored(db) == whole
