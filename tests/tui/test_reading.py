"""What the operator needs is in view, once, on the smallest screen and on a large one."""

import re
from contextlib import closing

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from gatewatch.config import Config
from gatewatch.config.keys import BINDINGS
from gatewatch.control.requests import Install
from gatewatch.detect.status_word import status_word
from gatewatch.model.finding import SEVERITY
from gatewatch.model.session import Question
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.runtime import open_engine
from gatewatch.tui.commands import Keymap
from gatewatch.tui.dialogs.help_words import COLUMNS, PLACES, STATES
from gatewatch.tui.next_step import Keys
from gatewatch.tui.refusals.columns import COLUMNS as REFUSAL_COLUMNS
from gatewatch.tui.sessions.places import Places
from gatewatch.tui.spans import plain
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.wording import short_label
from tests.support.transcript import Transcript
from tests.tui.harness import alert, dashboard
from tests.tui.night import NOW, finding, gate, night, session

SMALL, LARGE = (80, 24), (160, 48)
sizes = pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])
CHECKLIST = "\n".join(
    f"Step {number}: run the suite of this package, and paste what it prints." for number in range(60)
)


def storm(name="a", label="tidy-rules", message="Run the tests", **more):
    held = gate("Stop", label, 31, message)
    worst = finding("stop-storm", "It runs a tool between tries.", 48, held, evidence=[f"{label}: {message[:299]}"])
    worst.command = f"gatewatch bypass {name}-0000 --gate {label}"
    facts = {"name_is_made_up": True, "task": "Finish the task", "branch": "fix-dates", "repository": "/home/dev/shop"}
    return session("shop", name, gates=[held], findings=[worst], **(facts | more))


def crowded(first):
    """With a banner, and more rows than fit."""
    return replace(night(), sessions=[first, *(storm(f"s{number}") for number in range(30))], grants=[])


@pytest.mark.parametrize("size", [SMALL, (100, 30), LARGE])
async def test_a_row_has_the_repository_the_branch_the_task_and_the_gate(paths, size):
    async with dashboard(paths, Snapshot(NOW, [storm(label="hookify: warn-rm")]), size=size) as ui:
        assert re.search(r"STORM +shop@fix-dates +Finish the task +(Stop )?hookify: warn-rm +31", ui.line("▶"))


async def test_the_sparkline_gives_way_to_names(paths):
    label, task = "security-guidance: eval-use", "Move the orders to the new table, in steps"
    async with dashboard(paths, Snapshot(NOW, [storm()]), size=LARGE) as ui:
        assert "LAST 30 MIN" in ui.text()
        await ui.push(Snapshot(NOW, [storm(label=label, task=task, branch="feature/orders-in-a-new-table")]))
        assert "LAST 30 MIN" not in ui.text()
        assert all(text in ui.line("▶") for text in (label, task, "shop@feature/orders-in-a-new-table"))


@pytest.mark.parametrize("beside_task", [True, False])
@pytest.mark.parametrize("width", [14, 17, 24, 36])
def test_sessions_of_one_repository_never_read_alike(width, beside_task):
    branches = [
        "main",
        "main",
        "",
        "",
        "feature/SHOP-1412-dates",
        "feature/SHOP-1413-dates",
        "日本語の長いブランチの名前",
    ]
    branches += [f"averyveryverylongbranchname{end}" for end in ("1", "2", "2")]
    sessions = [
        storm(f"shop-{number}", branch=branch, repository="/home/dev/storefront-monorepo", task="Finish the task " * 5)
        for number, branch in enumerate(branches)
    ]
    places = Places(beside_task)
    places.learn(sessions)
    labels = [plain(places.label(each.id, width)) for each in sessions]
    assert len(set(labels)) == len(labels) and max(map(cell_len, labels)) <= width
    assert "1412" in labels[4] and "1413" in labels[5]


@sizes
async def test_wide_and_endless_names_keep_the_columns_in_line(paths, size):
    wide = storm("b", label="規則" * 60, task="⚠️ 日付の解析を直す" * 30, branch="枝" * 99, repository="/" + "倉" * 99)
    async with dashboard(paths, Snapshot(NOW, [wide, storm(task="x" * 500), storm("c")]), size=size) as ui:
        rows = [line for line in ui.text().splitlines() if "STORM  " in line]
        assert len(rows) == 3 and len({cell_len(line[: line.index("48m")]) for line in rows}) == 1
        assert {cell_len(line) for line in ui.text().splitlines()} == {size[0]} and "\ufe0f" not in ui.text()


@pytest.mark.slow(but_one_in=4)
@sizes
@pytest.mark.parametrize("keys", [(), ("enter",)], ids=["list", "open"])
async def test_a_long_refusal_is_shown_once_and_leaves_the_next_step_and_the_hook_in_view(paths, size, keys):
    async with dashboard(paths, crowded(storm(message=CHECKLIST)), size=size) as ui:
        await ui.press(*keys)
        lines = ui.text().splitlines()
        assert ui.text().count("Step 0:") == 1 and "Step 59" not in ui.text()
        assert "Fix the hook, or bypass it." in ui.line("Next")
        assert lines[lines.index(ui.line("Next")) + 1].strip("│ ").startswith("b bypass")
        assert "./hooks/tidy-rules" in ui.line("Hook  ") and "gatewatch bypass" not in ui.text()


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("view", "123")
async def test_a_refusal_from_a_transcript_stands_once_and_can_be_read_to_its_end(paths, view):
    transcript = Transcript(paths.claude_dirs[0]).prompt("Mend the till.")
    for _ in range(9):
        transcript.say().feedback("review.sh", CHECKLIST).run()
    with closing(open_engine(paths, Config())) as engine:
        snapshot = engine.refresh()
    async with dashboard(paths, snapshot, size=LARGE) as ui:
        await ui.press(view)
        await ui.sees("Step 1:")
        if view == "1":
            await ui.sees("(as quoted)")
            assert ui.text().count("Step 0:") == 1
        await ui.press("w")
        await ui.press("G")
        await ui.sees("Step 59: run the suite of this package, and paste what it prints.")


async def test_an_api_error_stands_once(paths):
    error = finding("api-error", "", 1, evidence=["Overloaded"])
    error.summary = "The turn ended on an API error: Overloaded"
    async with dashboard(paths, Snapshot(NOW, [session("p", "s", "idle", findings=[error])]), size=LARGE) as ui:
        assert ui.text().count("Overloaded") == 1


async def test_the_next_step_and_the_footer_start_with_the_advised_key_as_the_user_has_it(paths):
    row = storm()
    row.findings[0].command = "gatewatch interrupt a-0000"
    async with dashboard(paths, crowded(row), Config(keys={"interrupt": "ctrl+x", "bypass": ""})) as ui:
        assert ui.line("q quit").startswith(" ^x interrupt  ")
        assert ui.line("^x interrupt   ").count("bypass (^p menu)") == 1


async def test_read_only_mode_has_no_keys_and_gives_the_command(paths):
    async with dashboard(paths, crowded(storm()), read_only=True) as ui:
        assert "gatewatch bypass a-0000 --gate tidy-rules" in ui.text() and "b bypass" not in ui.text()


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("gatewatch test-gate a-0000 --gate x", "t test gate"),
        ("gatewatch answer a-0000 allow --question 1", "A answer"),
        ("gatewatch resume a-0000 --prompt 'Go on'", "r resume"),
        ("gatewatch supervisor restart warden", "R restart"),
        ("gatewatch install", "S install"),
        ("gatewatch doctor", "D doctor"),
        ("gatewatch kill --hook another", "gatewatch kill --hook another"),
    ],
)
def test_each_advised_command_has_its_key_unless_it_is_about_another_session(command, shown):
    row = storm()
    advice = replace(row.findings[0], action="Do this.", command=command)
    assert plain(Keys(Keymap({}), BINDINGS).line(advice, row)) == shown


def test_a_quoted_command_becomes_a_key_only_if_the_key_does_the_same():
    text = "After `gatewatch install --answers`, or `gatewatch revoke g1 --accept`, run `gatewatch doctor`."
    said = "After A (install answers), or `gatewatch revoke g1 --accept`, press D (doctor)."
    assert plain(Keys(Keymap({}), BINDINGS).reword(text)) == said
    assert plain(Keys(Keymap({}), ()).reword(text)) == text


def test_a_long_plugin_leaves_room_for_its_rule():
    assert short_label("security-guidance/eval-use", 17) == "securit…/eval-use"


async def test_an_alarm_names_the_key_that_mends_it(paths):
    snapshot = replace(night(), notices=[Notice("The shim is missing; run `gatewatch install`.", "alarm")])
    async with dashboard(paths, snapshot) as ui:
        assert "The shim is missing; press S (install)." in ui.line("ALARM")


async def test_install_and_doctor_need_no_shell(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("D")
        await ui.sees("relative-path: Stop hook ./hooks/review.sh")
        await ui.press("escape", "S", "right", "enter")
        await ui.until(lambda: applied)
    assert applied == [Install()]


@sizes
async def test_a_waiting_row_asks_in_words_and_its_story_has_the_choices(paths, size):
    options = [{"label": "Staging", "description": "It is safe"}, {"label": "Production"}]
    asked = {"questions": [{"question": "Which database first?", "options": options}]}
    questions = [
        Question("", "question", "AskUserQuestion", "Which database first?", asked, ["Staging", "Production"]),
        Question(
            "", "permission", "Bash", "Run make?", {"command": "make\nrm -rf out"}, ["allow", "deny"], ["guard.sh asks"]
        ),
    ]
    rows = [
        session("api", f"s{n}", "waiting", task="Move the orders " * 9, questions=[q]) for n, q in enumerate(questions)
    ]
    async with dashboard(paths, Snapshot(NOW, rows), size=size) as ui:
        assert "Which database first?" in ui.line("▶") and "Staging  It is safe" in ui.line("Choices")
        assert "Production" in ui.text() and "Answer its prompt." in ui.line("Next")
        await ui.press("j")
        assert "command: make" in ui.line("Call") and "rm -rf out" in ui.text() and "allow · deny" in ui.text()
        assert "guard.sh asks" in ui.line("Note")


@pytest.mark.slow
async def test_help_explains_every_column_of_the_view_that_it_is_opened_from(paths):
    async with dashboard(paths, night(), size=(220, 48)) as ui:
        views = {"sessions": "1", "session": "enter", "gates": "2", "supervisors": "4", "audit": "5", "report": "6"}
        for view, key in views.items():
            await ui.press(key)
            tables = [table for table in ui.app.main.view.query(Table) if table.display]
            assert {column.title for table in tables for column in table._columns} - set(PLACES) == set(COLUMNS[view])
            await ui.press("?")
            assert all(meaning in ui.text() for meaning in COLUMNS[view].values()), view
            await ui.press("escape")
    assert {column.title for columns in REFUSAL_COLUMNS.values() for column in columns} == set(COLUMNS["refusals"])


def test_help_explains_every_state_word():
    words = {status_word(session("p", "s", findings=[finding(kind, "", 1)])) for kind in SEVERITY}
    assert words <= {word for word, _, _ in STATES["sessions"]}


@pytest.mark.slow(but_one_in=3)
@sizes
@pytest.mark.parametrize("opener", [(), ("2",), ("?",), ("b",)], ids=["sessions", "gates", "help", "confirm"])
async def test_a_message_changes_one_line_and_covers_nothing(paths, applied, size, opener):
    async with dashboard(paths, night(), size=size) as ui:
        await ui.press(*opener)
        before = ui.text().splitlines()
        await ui.push(night(), [alert("lockout in api " * 30)])
        await ui.sees("Alert: lockout in api")
        after = ui.text().splitlines()
        in_dialog = ui.app.screen is not ui.app.main
        assert [y for y in range(size[1]) if before[y] != after[y]] == [size[1] - (1 if in_dialog else 2)]


async def test_a_long_message_leaves_a_form_whole_and_can_be_read_in_full(paths, applied):
    async with dashboard(paths, night()) as ui:
        await ui.press("b")
        ui.app.toast(f"{'It went wrong. ' * 40}That is all.", "Failed", "error")
        await ui.sees("Failed: It went wrong.")
        await ui.settle()
        assert all(text in ui.text() for text in ("a change", "Confirm", "╰")) and "That is all" not in ui.text()
        await ui.press("escape", "!", "G")
        await ui.sees("is all.")
