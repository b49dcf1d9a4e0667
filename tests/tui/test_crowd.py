import random

from msgspec.structs import replace

from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.sessions import listing, places
from gatewatch.tui.sessions.filtering import is_wanted
from gatewatch.tui.sessions.listing import Listing
from gatewatch.tui.sessions.places import Places
from tests.tui.harness import dashboard, key
from tests.tui.night import NOW


def old(number, task="", project="shop", branch=""):
    more = {"task": task or f"{number} things", "branch": branch, "last_activity": NOW - 86400 - number}
    return Session(f"{number:08}-0000", "claude-code", f"/home/dev/{project}", "", "ended", **more)


def changing_lists(chooser):
    def one(number):
        branch = chooser.choice(["", "main", "feature/fix-dates", "feature/fix-tax"])
        return old(number, chooser.choice(["xx yy", "xy", "yx zz"]), chooser.choice(["shop", "site", "api"]), branch)

    sessions = [one(number) for number in range(20)]
    for _ in range(60):
        at = chooser.randrange(20)
        sessions = [each for each in sessions if int(each.id[:8]) not in (at, chooser.randrange(40))]
        sessions.insert(chooser.randrange(20), one(at))
        yield sessions


def test_filtering_in_steps_keeps_what_the_filter_does(monkeypatch):
    monkeypatch.setattr(listing, "AT_ONCE", 4)
    chooser, rows = random.Random(0), Listing()
    for sessions in changing_lists(chooser):
        for _ in range(4):
            text = chooser.choice(["", "x", "xx", "xy", "!x", "!xx", "!", "xx !zz", "xx !z", "zz yx", "XX"])
            rows.update(snapshot := Snapshot(NOW, sessions), text, sessions[-1].id)
            wanted = [each for each in sessions if is_wanted(each, text, snapshot)]
            assert (sessions[-1] in wanted) == (sessions[-1] in [row.session for row in rows.rows])
            if chooser.random() < 0.5:
                while not rows.complete:
                    rows.step()
                assert [row.session for row in rows.rows] == wanted


def test_labels_do_not_depend_on_what_was_listed_before():
    kept = Places(beside_task=True)
    for sessions in changing_lists(random.Random(1)):
        for each in (kept, fresh := Places(beside_task=True)):
            each.learn(sessions)
        assert [kept.label(each.id, 18) for each in sessions] == [fresh.label(each.id, 18) for each in sessions]


async def test_keys_and_snapshots_cost_nothing_for_rows_out_of_sight(paths, monkeypatch):
    sessions, labelled, made = [old(number) for number in range(2000)], set(), []
    fitted, row = places._fitted, listing.Row
    monkeypatch.setattr(places, "_fitted", lambda facts, *more: labelled.add(facts) or fitted(facts, *more))
    async with dashboard(paths, Snapshot(NOW, sessions)) as ui:
        monkeypatch.setattr(listing, "Row", lambda session: made.append(session) or row(session))
        ui.app.snapshot = replace(ui.app.snapshot, sessions=[old(5000), *ui.app.snapshot.sessions])
        await ui.burst(*map(key, ["down", "/", *"1999"]))
        await ui.sees("1 of 2,001")
        assert len(made) == 1
        assert len(labelled) < 400
