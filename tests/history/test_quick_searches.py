from contextlib import closing

import pytest

from gatewatch.history import search
from gatewatch.history.filters import matching, starts_at_once
from gatewatch.model.history import Filter, Period
from gatewatch.model.refusal import HistoryRows, Refusal
from gatewatch.store import database, history, identities

START = 1_790_000_000.0
MESSAGES = ["Blocked: /home/dev/a", "café block", "blocker at home", "securité alone", "security", "zebra_crossing"]


@pytest.fixture
def db(paths):
    rows = [Refusal(f"r{n}", START + 7 * n, f"s{n}", "claude-code", "/app", "rule", MESSAGES[n % 6]) for n in range(60)]
    with closing(database.connect(paths.state_dir / "gatewatch.db")) as db, database.transaction(db):
        history.save(db, HistoryRows(rows))
        for number in range(40):
            identities.save(db, f"s{number}", identities.Identity("Mend the cart", "/app"))
        yield db


@pytest.mark.parametrize(
    ("words", "count", "at_once"),
    [("", 60, True), ("blocke", 20, False), ("BLOCKED:", 10, True), ("/home/de", 10, True), ("cafe", 10, True),
     ("securit", 20, False), ("zebra_c", 10, False), ("!zeb", 50, True), ("cart", 40, False), ("!cart", 20, False)],
)  # fmt: skip
def test_either_way_of_counting_gives_the_same_bars(db, monkeypatch, words, count, at_once):
    wanted, over = Filter(words=words), Period(START + 50, START + 300)
    assert starts_at_once(matching(db, wanted)[1]) == at_once
    counted = search.histogram(db, wanted, 7, START, over)
    assert counted.total == len(search.refusals(db, wanted)) == count
    monkeypatch.setattr(search, "starts_at_once", lambda parameters: False)
    assert counted == search.histogram(db, wanted, 7, START, over)
