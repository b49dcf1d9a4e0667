import pytest
from msgspec.structs import replace

from gatewatch.config.load import parse_config
from gatewatch.history import purge, search
from gatewatch.history.export import gate_label
from gatewatch.history.filters import facet_values
from gatewatch.history.retention import Retention
from gatewatch.model.history import Filter
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import history
from tests.support.history import START, Thread, refusal, store, stored


def found(db, **fields):
    return [row.message for row in stored(db, Filter(**fields))]


def test_saving_again_changes_nothing(db):
    one = refusal("Only once")
    store(db, one, one)
    store(db, one)
    assert stored(db, Filter(words="once")) == [one]


@pytest.mark.parametrize("order", [1, -1])
def test_the_older_file_owns_a_forked_refusal(db, order):
    original = refusal(session="parent", born=1)
    for one in [original, replace(original, session="fork", born=2)][::order]:
        store(db, one)
    assert stored(db) == stored(db, Filter().having("session", "parent")) == [original]
    assert stored(db, Filter().having("session", "fork")) == []


def test_a_name_is_never_replaced_by_a_less_certain_one(db):
    one = refusal()
    store(db, one)
    for hook, attribution in [("guess.sh", "inferred"), ("sure.sh", "logged"), ("later.sh", "inferred")]:
        history.name_refusals(db, [one.id, "absent"], hook, attribution)
    store(db, one)
    assert [row.attribution for row in stored(db, Filter().having("hook", "sure.sh"))] == ["logged"]
    assert found(db, words="guess") == []


def test_secrets_and_broken_text(db, paths):
    store(db, refusal("bad \ud800 TOKEN=hunter2 " + "x" * 50_000, input="psql db://u:hunter2@h", project="/\udc80"))
    assert stored(db)[0].message.startswith("bad \ufffd TOKEN=[masked] x")
    assert len(stored(db)[0].message) == history.LONGEST_TEXT
    assert all(b"hunter2" not in file.read_bytes() for file in paths.state_dir.iterdir())


MESSAGES = ["Cats AND dogs", "100% sure: a_b > c", 'say "hi" (NEAR me)', "Café fermé", "書き込みは禁止です", "x && y"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("DOG ca", [0]),
        ("cats OR sure", []),
        ("AND", [0]),
        ("NEAR(", [2]),
        ('"hi', [2]),
        ("text:cats", []),
        ("*", []),
        ("%", [1]),
        ("&&", [5]),
        (">>", []),
        ("cafe", [3]),
        ("禁止", [4]),
        ("!cats !% !& !", [2, 3, 4]),
        ("'; DROP TABLE refusals; --", []),
        ("\0 \ud800 \ue000all", []),
    ],
)
def test_words_are_never_syntax(db, words, expected):
    store(db, *map(refusal, MESSAGES))
    assert found(db, words=words) == [MESSAGES[index] for index in expected]


@pytest.mark.parametrize(("text", "expected"), [("TS and d", [0]), ("%", [1]), ("_", [1]), ("\\", []), ("FERMÉ", [3])])
def test_text_is_literal(db, text, expected):
    store(db, *map(refusal, MESSAGES))
    assert found(db, text=text) == [MESSAGES[index] for index in expected]


def test_filters_combine_and_rows_come_in_order_of_time(db):
    for hour in (3, 1, 2, 0):
        store(
            db,
            *(refusal(f"{kind} {hour}", kind=kind, time=START + hour * 3600, tool="Bash") for kind in ("rule", "user")),
        )
    wanted = Filter(since=START + 3600, until=START + 3 * 3600).having("kind", "rule").having("tool", "Bash", "Edit")
    assert [row.message for row in search.refusals(db, wanted)] == ["rule 2", "rule 1"]
    assert [row.message for row in search.refusals(db, Filter(), 1)] == ["user 3"]
    assert len(stored(db, Filter().having("session", *map(str, range(3000)), "s1"))) == 8


def test_the_histogram_counts_every_match(db):
    assert search.histogram(db, Filter(), 10, START).total == 0
    store(db, *(refusal(f"at{time}", time=START + time) for time in (0, 1, 550, 1000, 1000)), refusal(time=0))
    assert search.histogram(db, Filter(), 10, START).bars == (3, 0, 0, 0, 0, 1, 0, 0, 0, 2)
    assert search.histogram(db, Filter(since=START, words="at5"), 4, START + 2000).bars == (0, 1, 0, 0)


def test_purged_text_leaves_the_file_and_stays_out(db, paths):
    def play():
        Thread(db).refuse("git push").refuse("touch zeppelin", message="No dirigible", hook="airship.sh").save()

    play()
    purge.erase(db, [row.id for row in stored(db, Filter(words="dirigible"))])
    play()
    store(db, refusal("No dirigible", time=START + 1.5, from_log=True))
    assert purge.compact(db)
    assert (found(db), facet_values(db, "hook")) == (["Denied."], [])
    data = b"".join(file.read_bytes() for file in paths.state_dir.iterdir())
    assert [word for word in (b"eppelin", b"irigible", b"irship") if word in data] == []


@pytest.mark.parametrize(
    ("config", "read_only", "kept"),
    [("1d", False, ["new"]), ("0s", False, ["old", "new"]), ("1d", True, ["old", "new"])],
)
def test_retention(db, paths, config, read_only, kept):
    rows = refusal("old", time=START - 86401), refusal("new", time=START - 86399)
    store(db, *rows)
    Retention(paths, parse_config(f'[history]\nretention = "{config}"'), db, read_only).enrich(Snapshot(START), False)
    store(db, *rows)
    assert found(db) == kept


def test_a_hook_is_found_by_its_command_too(db):
    one = refusal(event="Stop", hook="Checking…", gate="Stop Checking…")
    store(db, one, refusal(gate="other"))
    history.set_command(db, "s1", None, one.gate, "./review.sh")
    store(db, one)
    for wanted in (
        Filter(words="review"),
        Filter().having("hook", "./review.sh"),
        Filter().having("hook", "Checking…"),
    ):
        assert [(row.hook, gate_label(row)) for row in stored(db, wanted)] == [("Checking…", "Stop review.sh")]
