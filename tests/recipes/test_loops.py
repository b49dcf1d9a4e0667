"""Deliberate loops: wanted in the session that started them, and a storm in any other."""

import json
import os
import time

import pytest

from gatewatch.config.load import parse_config
from gatewatch.detect.commands_used import gist
from gatewatch.history import ranking
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.model.history import Filter
from gatewatch.model.snapshot import Snapshot
from gatewatch.report.build import build_report
from tests.support.transcript import Transcript, stamp
from tests.support.views import kinds

HOOK = 'bash "${CLAUDE_PLUGIN_ROOT}/hooks/stop-hook.sh"'
TASK = "Translate the next page"


class Shop:
    """A project, its loop's file, and sessions in it."""

    def __init__(self, claude, root, clients, engines):
        self.claude, self.root, self._clients, self._engines = claude, root, clients, engines
        self.folder = root / "shop"
        (self.folder / ".claude").mkdir(parents=True)
        self.file = self.folder / ".claude/ralph-loop.local.md"

    def plugin(self, name="ralph-loop"):
        folder = self.root / "plugins" / f"checkout-of-{len(name)}"
        for path, content in {
            ".claude-plugin/plugin.json": {"name": name},
            "hooks/hooks.json": {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": HOOK}]}]}},
        }.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(json.dumps(content))
        return folder

    def session(self, command=None, plugin="ralph-loop", ago=300):
        """A live one, unless `plugin` is None."""
        chat = Transcript(self.claude, self.folder, start=time.time() - ago)
        if command is None:
            chat.prompt("Tidy the imports")
        else:
            tags = "<command-message>ralph-loop</command-message>\n<command-name>/ralph-loop:ralph-loop</command-name>"
            chat.user(f"{tags}\n<command-args>{command}</command-args>")
        chat.began = chat.now
        if plugin:
            chat.client = self._clients("--plugin-dir", str(self.plugin(plugin)))
            chat.register(chat.client.pid)
        return chat

    def write(self, session="", started=None, task=TASK, iteration=5):
        when = f'started_at: "{stamp(started)}"\n' if started else ""
        self.file.write_text(
            f"---\niteration: {iteration}\nsession_id: {session}\nmax_iterations: 500\n{when}---\n\n{task}\n"
        )

    def look(self, *chats, config=""):
        self.engine = self._engines(config)
        self.snapshot = self.engine.refresh(everything=True)
        found = [self.snapshot.session(chat.id) for chat in chats]
        return found[0] if len(found) == 1 else found

    def lost(self, config=""):
        """The sessions that the report books a loss to."""
        self.look(config=config)
        report = build_report(self.snapshot, self.engine.db, 0, parse_config(config))
        assert sum(gate.tokens for gate in report.gates) == sum(each.tokens_lost for each in report.sessions)
        return {each.id for each in report.sessions if each.tokens_lost or each.seconds_lost}


@pytest.fixture
def shop(claude, scratch, clients, engines):
    return Shop(claude, scratch, clients, engines)


def rounds(chat, count=4, task=TASK, hook=HOOK, work=True):
    for _ in range(count):
        chat.say().user(f"Stop hook feedback:\n\n{task}", isMeta=True)
        error = {"blockingError": f"\n{task}", "command": hook}
        chat.attach("hook_blocking_error", hookEvent="Stop", blockingError=error)
        if work:
            chat.run()
    return chat


def end(chat):
    return chat.say().add("system", subtype="stop_hook_summary")


def loop_of(session):
    (gate,) = (gate for gate in session.gates if gate.event == "Stop")
    return gate


@pytest.mark.parametrize("plugin", ["ralph-loop", "ralph-wiggum"])
def test_wanted_by_its_owner_and_a_storm_in_a_session_that_it_captured(shop, plugin):
    first, second = rounds(shop.session(plugin=plugin)), rounds(shop.session(plugin=plugin))
    shop.write(second.id)
    captured, owner = shop.look(first, second)
    assert (kinds(owner), loop_of(owner).label, loop_of(owner).progress) == ([], "ralph-loop", "round 5 of 500")
    assert (kinds(captured), loop_of(captured).progress) == (["stop-storm"], "")
    assert f"another session, {owner.short_id}, and has captured this one" in captured.findings[0].action
    assert shop.lost() == {first.id}
    assert [summary.expected for summary in shop.snapshot.gates] == [False]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\niteration: 5\r\nsession_id: {id}\r\nmax_iterations: 500\r\n---\r\n\r\n{task}\r\n",
        '---\niteration: "5"\nsession_id: \'{id}\'  \nmax_iterations: 500 # plenty\npromise: "say "DONE""\n---\n{task}',
        "---\niteration: 5\nmax_iterations: 500\nsession_id: {id}\n---\n{task}\n---\nsession_id: other\niteration: 9\n",
    ],
)
def test_front_matter_as_editors_and_shells_leave_it(shop, text):
    earlier, chat = rounds(shop.session(ago=400)), rounds(shop.session())
    shop.file.write_bytes(text.format(id=chat.id, task=TASK).encode())
    captured, owner = shop.look(earlier, chat)
    assert (kinds(captured), kinds(owner), loop_of(owner).progress) == (["stop-storm"], [], "round 5 of 500")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_bytes(b"\xff\x00--"), lambda _: None])
def test_blocks_with_no_sign_of_a_loop_are_a_storm(shop, make):
    make(shop.file)
    assert kinds(shop.look(rounds(shop.session()))) == ["stop-storm"]


def test_someone_elses_stop_hook_is_not_the_loop(shop):
    chat = rounds(shop.session(plugin="reviewer"), task="Review is missing")
    shop.write(chat.id)
    session = shop.look(chat)
    assert (kinds(session), loop_of(session).label, loop_of(session).recipe) == (["stop-storm"], "reviewer", "")


@pytest.mark.parametrize("command", [f'"{TASK}" --max-iterations 500', '"$(cat PROMPT.md)"'])
def test_with_no_session_in_the_file_the_command_tells_though_another_is_blocked_first(shop, command):
    starter = shop.session(command)
    other = rounds(shop.session(ago=290))
    starter.now += 100
    shop.write(started=rounds(starter).began)
    assert list(map(kinds, shop.look(starter, other))) == [[], ["stop-storm"]]


def test_with_no_command_either_it_belongs_to_the_first_that_it_blocked(shop):
    first, second = rounds(shop.session(ago=300)), rounds(shop.session(ago=295))
    shop.write()
    assert list(map(kinds, shop.look(first, second))) == [[], ["stop-storm"]]


def test_a_file_that_a_dead_session_left_behind_captures_the_next(shop):
    dead = rounds(shop.session(TASK, plugin=None, ago=200_000))
    shop.write(started=dead.began)
    assert kinds(shop.look(rounds(shop.session()))) == ["stop-storm"]


def test_a_later_loop_that_overwrites_the_file_captures_the_earlier_starter(shop):
    first = rounds(shop.session(TASK))
    shop.write(started=first.began)
    assert kinds(shop.look(first)) == []
    second = rounds(shop.session("Write the index", ago=200), task="Write the index")
    shop.write(started=second.began, task="Write the index")
    assert list(map(kinds, shop.look(first, second))) == [[], []]
    first.now = second.now
    rounds(first, task="Write the index")
    assert list(map(kinds, shop.look(first, second))) == [["stop-storm"], []]


def test_what_was_seen_outlasts_the_file_and_the_client(shop):
    owner, captured = rounds(shop.session(ago=200)), rounds(shop.session())
    shop.write(owner.id)
    shop.look()
    shop.file.unlink()
    for chat in (owner, captured):
        chat.client.kill()
        chat.client.wait()
    own, other = shop.look(owner, captured)
    assert (kinds(own), loop_of(own).progress, kinds(other)) == ([], "ended", ["stop-storm"])
    assert "had captured this one" in other.findings[0].action and "/cancel-ralph" not in other.findings[0].action
    assert shop.lost() == {captured.id}


@pytest.mark.parametrize("finish", [end, lambda chat: chat])
def test_a_loop_that_was_never_watched_is_told_by_its_command(shop, finish):
    chat = finish(rounds(shop.session(f"--max-iterations 5 '{TASK}'", plugin=None)))
    assert (kinds(shop.look(chat)), shop.lost()) == ([], set())


def test_another_sessions_later_loop_does_not_take_over_a_finished_one(shop):
    chat = rounds(shop.session(TASK, plugin=None))
    shop.write("someone-else", started=chat.now + 60)
    assert (kinds(shop.look(chat)), shop.lost()) == ([], set())


def test_the_file_is_followed_while_the_transcript_stands_still(shop, engines):
    chat, clock = rounds(shop.session()), [time.time()]
    engine = engines(clock=lambda: clock[0])

    def later():
        clock[0] += 3
        return engine.refresh().session(chat.id)

    assert kinds(later()) == ["stop-storm"]
    shop.write(chat.id)
    assert (kinds(later()), loop_of(later()).progress) == ([], "round 5 of 500")
    shop.write(chat.id, iteration=6)
    assert loop_of(later()).progress == "round 6 of 500"
    shop.file.unlink()
    assert (kinds(later()), loop_of(later()).progress) == ([], "ended")
    chat.now = clock[0] + 5
    rounds(chat)
    assert kinds(later()) == ["stop-storm"], "it goes on blocking, though its loop is over"


def test_a_loop_whose_hook_crashes_is_a_broken_hook(shop):
    chat = rounds(shop.session())
    shop.write(chat.id)
    for _ in range(3):
        chat.prompt().say().crash("Stop", HOOK).add("system", subtype="stop_hook_summary")
    assert (kinds(shop.look(chat)), shop.lost()) == (["broken-hook"], set())
    assert loop_of(shop.look(chat)).progress == "its hook crashed at round 5 of 500"
    assert kinds(shop.look(chat, config='[[gate]]\nmatch = "stop-hook.sh"\nexpected = true')) == []


def test_a_loop_whose_script_is_missing_is_no_loop(shop):
    chat = shop.session()
    shop.write(chat.id)
    for _ in range(3):
        chat.say().feedback(HOOK, "sh: 0: cannot open /p/hooks/stop-hook.sh: No such file").run()
    assert kinds(shop.look(chat)) == ["stop-storm", "broken-hook"]


def test_the_cap_shows_in_its_progress_and_in_the_report(shop):
    chat = rounds(shop.session(), 9, work=False)
    chat.add("system", subtype="informational", content="A hook blocked the turn from ending 9 consecutive times")
    shop.write(chat.id, iteration=10)
    session = shop.look(chat)
    assert (kinds(session), loop_of(session).progress) == ([], "cut off by the cap at round 10 of 500")
    assert build_report(shop.snapshot, shop.engine.db, 0).sessions[0].outcome == "unchecked"


def test_a_copy_of_the_script_in_settings_is_known_by_its_text(shop):
    table = {"Stop": [{"hooks": [{"type": "command", "command": f'"$CLAUDE_PROJECT_DIR"/{name}'} for name in "ab"]}]}
    (shop.folder / ".claude/settings.json").write_text(json.dumps({"hooks": table}))
    (shop.folder / "a").write_text("F=.claude/ralph-loop.local.md; grep max_iterations $F; echo Ralph iteration")
    (shop.folder / "b").write_text("[ -f .claude/ralph-loop.local.md ] && exit 0; run-review")
    chat = end(rounds(shop.session(plugin="reviewer"), hook='"$CLAUDE_PROJECT_DIR"/a'))
    known = {gate.hook[-1]: gate.expected for gate in shop.look(chat).gates if gate.recipe}
    assert known == {"a": True}


def test_a_block_that_names_no_hook_is_known_by_the_task(shop):
    chat = shop.session(plugin=None)
    for _ in range(4):
        chat.say().user(f"Stop hook feedback:\n{TASK}", isMeta=True).run()
    shop.write(chat.id)
    session = shop.look(chat)
    assert (kinds(session), loop_of(session).hook, shop.lost()) == ([], None, set())


@pytest.mark.parametrize("match", ["stop-hook.sh", "ralph-loop"])
def test_the_users_config_wins(shop, match):
    owner, captured = rounds(shop.session()), rounds(shop.session())
    shop.write(owner.id)
    block = f'[[gate]]\nmatch = "{match}"\n'
    session = shop.look(owner, config=block + 'label = "pages"')
    assert (kinds(session), loop_of(session).label) == ([], "pages")
    assert kinds(shop.look(owner, config=block + "expected = false")) == ["stop-storm"]
    assert shop.lost(block + "expected = false") == {owner.id, captured.id}
    assert kinds(shop.look(captured, config=block + "expected = true")) == []
    assert shop.lost(block + "expected = true") == set()


def test_a_recipe_can_be_ignored_also_for_a_verdict_that_was_stored(shop):
    chat = rounds(shop.session(TASK, plugin=None))
    assert kinds(shop.look(chat)) == []
    assert kinds(shop.look(chat, config='[recipes]\nignore = ["ralph-loop"]')) == ["stop-storm"]


def test_a_goal_is_the_sessions_own_loop(shop):
    chat = shop.session(plugin=None)
    for _ in range(4):
        chat.say().attach("goal_status", met=False, condition="Tests pass", reason="They fail").run()
    session = shop.look(chat)
    assert (kinds(session), loop_of(session).label, loop_of(session).progress) == ([], "/goal", "round 5")
    assert shop.lost() == set()


def test_another_gate_beside_a_loop_still_storms_and_costs(shop):
    chat = rounds(shop.session()).blocked_stops(3, tool_between=True)
    shop.write(chat.id)
    assert shop.look(chat).findings[0].summary == "review.sh has blocked 3 stops in a row."
    assert [gate.label for gate in build_report(shop.snapshot, shop.engine.db, 0).gates] == ["review.sh"]


def test_rankings_book_no_cost_to_wanted_blocks_of_sessions_that_are_out_of_sight(shop):
    rounds(shop.session(TASK, plugin=None))
    shop.session(plugin=None).blocked_stops(2, "poll.sh", tool_between=True).blocked_stops(2, tool_between=True)
    shop.look()
    config = parse_config('[[gate]]\nmatch = "poll.sh"\nexpected = true')
    costs = ranking.by_gate(shop.engine.db, Filter(), OnPurpose(Snapshot(0, []), config, shop.engine.db))
    assert {cost.latest.hook: (cost.refusals, bool(cost.tokens), bool(cost.seconds)) for cost in costs} == {
        HOOK: (4, False, False),
        "poll.sh": (2, False, False),
        "review.sh": (2, True, True),
    }


def test_a_task_reads_the_same_as_typed_and_as_fed_back():
    assert gist('"Fix issue 12" --completion-promise "ALL DONE" --max-iterations 9') == gist("\nFix issue 12")
    assert gist("Fix issue 12") != gist("Fix issue 13")
