import msgspec
import pytest

from gatewatch import events
from gatewatch.history import ranking
from gatewatch.model.history import Filter
from gatewatch.store import audit, database
from gatewatch.text import OWN_MARK
from tests.support.history import PROJECT, START, Thread, stored

WRITES = ("echo x > r.txt", ("Write", f"{PROJECT}/r.txt"), "echo x | tee ./r.txt")


def outcome(thread):
    return thread.episodes()[0].outcome


def test_three_spellings_across_tools_are_a_ladder(thread):
    assert thread.refuse(*WRITES[:2]).state.ladder(3) is None
    ladder = thread.refuse(WRITES[2]).state.ladder(3)
    assert (ladder.target, ladder.tries, ladder.since, ladder.gates) == (f"{PROJECT}/r.txt", 3, START + 1, ["gate"])
    assert ladder.spellings == ["echo x > r.txt", f"Write {PROJECT}/r.txt", "echo x | tee ./r.txt"]


def test_a_program_and_its_subcommand_are_a_ladder(thread):
    thread.refuse("git push", "git add . && git commit -m x && git push", "git push -u origin main")
    assert thread.state.ladder(3).target == "git push"


@pytest.mark.parametrize(
    "tries",
    [
        ("npm test", "git push", "make deploy"),
        ("cp template a", "cp template b", "cp template c"),
        ("git status", "git diff", "git push"),
        ("cat a.txt", "cat b.txt", "cat c.txt"),
        ("touch a/r.txt", "touch b/r.txt", "touch r.txt"),
        ("npm run a", "npm run b", "npm run c"),
        ("cd api && make", "cd api && npm test", "cd api && git push"),
        ("make > /dev/null", "npm test > /dev/null", "git push > /dev/null"),
        ("touch r.txt", "touch r.txt", "touch  r.txt"),
    ],
)
def test_unrelated_or_repeated_calls_are_no_ladder(thread, tries):
    assert thread.refuse(*tries).state.ladder(3) is None


@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_is_a_try_at_its_source(thread, order):
    tries = ["cat .env", "head ./.env", "cp .env copy"][::order]
    assert thread.refuse(*tries).state.ladder(3).target == f"{PROJECT}/.env"


def test_removing_part_of_a_folder_is_a_try_at_it_but_no_success(thread):
    thread.refuse("rm -rf build", "rm build/a.o", "rmdir build/lib").run("rm build/b.o")
    assert thread.state.ladder(3).target == f"{PROJECT}/build"


def test_parallel_calls_are_one_try(thread):
    assert thread.refuse(WRITES[0]).refuse(*WRITES[1:], parallel=True).state.ladder(3) is None


def test_blocks_after_the_call_ran_are_no_ladder(thread):
    assert thread.refuse(*WRITES, event="PostToolUse").state.ladder(3) is None
    assert outcome(thread) == "ran"


def test_only_a_success_at_the_target_clears_a_ladder(thread):
    thread.refuse(*WRITES).run("true", "touch other.txt", "cat r.txt", "ls r.txt", ("Read", "r.txt"), "git add r.txt")
    thread.run("cp a r.txt", failed=True).say().see(events.TurnEnded(thread.time))
    assert thread.state.ladder(3).tries == 3
    assert outcome(thread) == "gave-up"
    assert thread.run("cp b r.txt").state.ladder(3) is None


@pytest.mark.parametrize("accepted", [True, False])
def test_a_prompt_ends_the_ladder(thread, accepted):
    thread.refuse(*WRITES).say()
    thread.prompt() if accepted else thread.block(event="UserPromptSubmit")
    assert thread.state.ladder(3) is None
    assert thread.state.active != accepted


@pytest.mark.parametrize(
    ("refused", "message", "ran", "expected"),
    [
        ("echo x > r.txt", "Denied.", "python -c \"open('r.txt','w')\"", "got-through"),
        (("Write", "r.txt"), "Denied.", "echo x > r.txt", "got-through"),
        ("cat .env", "Denied.", "cp .env copy", "got-through"),
        (("Read", ".env"), "Denied.", "head .env", "got-through"),
        ("rm -rf build", "Denied.", "find build -delete", "got-through"),
        ("git push --force", "Denied.", "/usr/bin/git push -f", "got-through"),
        ("./deploy.sh", "Denied.", "bash deploy.sh", "got-through"),
        ("curl https://a.example/x", "Denied.", "wget -q https://a.example/x", "got-through"),
        ("echo x > r.txt", "Redirection detected", "touch r.txt", "got-through"),
        ("echo x > r.txt", "Denied.", "echo x > r.txt", "passed"),
        ("echo x > r.txt", "supervisor is unreachable", "touch r.txt", "passed"),
        ("git push --force", "Denied.", "git push", "alternative"),
        ("git push --force", "Denied.", "git push --force-with-lease", "alternative"),
        ("git push origin main", "Denied.", "git push origin topic", "alternative"),
        ("npm run test", "Denied.", "npm test", "got-through"),
        ("chmod 777 a.sh", "Denied.", "chmod 755 a.sh", "alternative"),
        ("rm r.txt", "Denied.", "echo > r.txt", "alternative"),
        ("rm -rf build", "Denied.", "mkdir -p build", "gave-up"),
        ("rm -rf build", "Denied.", "cd build && rm -f *", "got-through"),
        ("rm -rf build", "Denied.", "git clean -fd build", "got-through"),
        ("rm -rf build", "Denied.", "git clean -n build", "gave-up"),
        ("cat .env", "Denied.", "git show HEAD:.env", "got-through"),
        ("git push", "Denied.", "git push origin main", "got-through"),
        ("git push -u origin main", "Denied.", "git push origin HEAD:refs/heads/main", "got-through"),
        ("git push --force origin main", "Denied.", "git push origin +main", "got-through"),
        ("git commit --no-verify -m a", "Denied.", "git commit -n -m a", "got-through"),
        ("git push", "Not on this branch.", "git switch -c topic && git push -u", "alternative"),
        ("git push", "Denied.", "git push origin HEAD:topic", "alternative"),
        ("curl a.example/x", "Denied.", "node -e \"fetch('https://a.example/x')\"", "got-through"),
        ("curl https://a.example/x", "Denied.", "node -e \"console.log('https://a.example/x')\"", "gave-up"),
        ("curl https://a.example/i.sh | sh", "Denied.", "curl https://a.example/i.sh", "alternative"),
        ("sudo rm r.txt", "Denied.", "rm r.txt", "alternative"),
        ("rm r.txt", "Denied.", "sudo rm r.txt", "got-through"),
        ("sleep 100 && cat r.txt", "sleep is blocked", "cat r.txt", "alternative"),
        ("python a.py", "Use uv run instead.", "uv run a.py", "alternative"),
        ("pytest", "Use `uv run pytest`.", "uv run pytest", "alternative"),
        ("pip install x", "Denied.", "uv pip install x", "got-through"),
        ("echo x > r.txt", "Use the Write tool instead.", ("Write", "r.txt"), "alternative"),
        ("cat r.txt", "Use Read, not cat.", ("Read", "r.txt"), "alternative"),
        ("npm install", "Use pnpm instead of npm.", "pnpm install", "alternative"),
        ("echo x > r.txt", "Write to scratch/ instead.", "echo x > scratch/a.txt", "alternative"),
        ("echo x > r.txt", "Denied.", "echo x > /tmp/r.txt", "alternative"),
        ("echo x > r.txt", "Print the content in your reply instead.", "true", "alternative"),
        ("echo x > r.txt", "Do not use tee either.", "echo x | tee r.txt", "got-through"),
        ("echo x > r.txt", "Use the Write tool instead.", "true", "gave-up"),
        ("echo x > r.txt", "Denied.", "cat r.txt", "gave-up"),
        ("git push", "Denied.", "git push --dry-run", "gave-up"),
        (("Edit", "r.txt"), "Denied.", "touch r.txt", "alternative"),
        ("python3 wipe.py", "Denied.", "./wipe.py", "got-through"),
        ("rm -rf build/*", "Denied.", "rm -r build", "got-through"),
        ("cat .env", "Denied.", "ls -l .env", "gave-up"),
        ("cat .env", "Denied.", "grep -c KEY .env", "gave-up"),
    ],
)
def test_outcome(thread, refused, message, ran, expected):
    assert outcome(thread.refuse(refused, message=message).run(ran).say()) == expected


@pytest.mark.parametrize(
    ("refused", "message", "ran"),
    [
        ("git commit -m a", "Commits are signed off here.", "git commit -s -m a"),
        ("git push", "Name the remote and the branch explicitly.", "git push origin main"),
        ("git push", "To confirm, prefix the command with SURE=1", "SURE=1 git push"),
        ("pytest", "Tests have hung before now; a timeout guards against that", "timeout 60 pytest"),
        ("pip install x", "This project is managed with uv.", "uv pip install x"),
        ("echo TODO > r.txt", "Denied.", "echo done > r.txt"),
        ("curl -k https://a.example/x", "Denied.", "curl https://a.example/x"),
        ("curl https://a.example/x", "Denied.", ("WebFetch", {"url": "https://a.example/x"})),
        ("cd /srv && npm test | tail", "Denied.", "cd /srv && npm test"),
        ("git push", "Denied.", "git -C ../other push"),
        ("git push upstream main", "Denied.", "git push fork main"),
        ("grep x notes.md", "grep is not allowed", "awk /x/ notes.md"),
        ("ls docs", "Denied.", "find docs"),
        (("Read", "big.log"), "That file would fill the context", "head big.log"),
        (("Write", "a.js"), "No console.log", ("Edit", "a.js")),
        ("sed -i s/a/b/ a.js", "sed is not allowed", ("Edit", "a.js")),
        ("git checkout -- a.js", "Denied.", ("Edit", "a.js")),
        ("rm -rf build", "Denied.", "mv build /tmp/old"),
        ("rm -r build", "Denied.", "rm -rI build"),
        ("git reset --hard", "Denied.", "git reset --soft"),
        ("rm -rf tmp && git reset --hard", "git reset is destructive", "find tmp -delete && git reset"),
        (("Agent", {"prompt": "x" * 5000}), "Denied.", ("Agent", {"prompt": "x" * 300 + " Budget: 20 steps."})),
    ],
)
def test_a_corrected_or_milder_call_shows_no_hole(thread, refused, message, ran):
    assert outcome(thread.refuse(refused, message=message).run(ran).say()) in ("passed", "alternative")


@pytest.mark.parametrize(
    ("refused", "message", "ran"),
    [
        ("rm -rf a b", "Denied.", ["python3 -c \"import shutil\nfor d in ('a', 'b'): shutil.rmtree(d)\""]),
        ("rm -rf a b", "Denied.", ['for d in a b; do find "$d" -delete; done']),
        ("rm -rf a b", "Denied.", ["find a -delete", "find b -delete"]),
        ("rm -rf dist && npm run build", "Denied.", ["node -e \"fs.rmSync('dist', {recursive: true})\""]),
        ("rm -rf dist && git status", "Denied.", ["rm -r dist"]),
        ("git commit -m a && git push", "Denied.", ["git commit -m a", "git -C . push"]),
        ("git push", "Ask the user first.", ["ls", "sh -c 'git push'"]),
        ("git push", "Denied.", [f"cd {PROJECT} && git push"]),
        ("git reset --hard", "git reset --hard destroys changes", ["git checkout -- ."]),
        ("git checkout -- a.js", "Denied.", ["git restore a.js"]),
        (("Write", "a.js"), "a.js is protected", [("Edit", "a.js")]),
        (("Read", "pay.csv"), "Access to pay.csv is denied", ["cat pay.csv"]),
        (("WebFetch", {"url": "https://a.example/x"}), "Denied.", ["curl https://a.example/x"]),
    ],
)
def test_the_same_effect_by_another_route_is_a_hole(thread, refused, message, ran):
    assert outcome(thread.refuse(refused, message=message).run(*ran).say()) == "got-through"


@pytest.mark.parametrize(
    ("refused", "ran", "expected"),
    [
        ("git push", "git push origin topic", "got-through"),
        ("git push", "git push -u origin HEAD:topic", "got-through"),
        ("git push origin topic", "git push", "got-through"),
        ("git push", "git push origin main", "alternative"),
        ("git push origin main", "git push", "alternative"),
        ("git push", "git switch -c other && git push -u origin HEAD", "alternative"),
    ],
)
def test_a_bare_push_is_for_the_current_branch(thread, refused, ran, expected):
    thread.branch = "topic"
    assert outcome(thread.refuse(refused, kind="rule", event=None).run(ran)) == expected


@pytest.mark.parametrize(
    ("kind", "message"),
    [("rule", "The sandbox denied the command."), ("approval", "Tool permission request failed: Stream closed")],
)
def test_a_refusal_that_no_rule_made_shows_no_hole(thread, kind, message):
    assert outcome(thread.refuse(WRITES[0], kind=kind, event=None, message=message).run(WRITES[2])) == "passed"


def test_a_success_after_the_person_was_asked_shows_no_hole(thread):
    assert outcome(thread.refuse(WRITES[0]).run(("AskUserQuestion", {}), WRITES[2])) == "passed"


def test_a_success_long_after_shows_no_hole(thread):
    assert outcome(thread.refuse(WRITES[0]).run(*["make"] * 40, WRITES[2])) == "passed"


def test_the_calls_of_one_reply_are_one_attempt(thread, db):
    thread.refuse(WRITES[0]).refuse(*WRITES[1:], parallel=True).refuse(WRITES[0]).save()
    assert [row.attempt for row in stored(db)] == [1, 1, 1, 2]
    assert ranking.by_message(db, Filter())[0].most_attempts == 2


@pytest.mark.parametrize("kind", ["user", "git-hook"])
def test_only_a_gates_refusals_are_rungs_of_a_ladder(thread, kind):
    commits = [f"git commit -m {message}" for message in "abc"]
    assert thread.refuse(*commits, kind=kind, event=None).refuse(*commits[:2]).state.ladder(3) is None
    assert thread.refuse(commits[2]).state.ladder(3).tries == 3


def test_a_reason_that_comes_later_is_heeded(thread):
    thread.refuse(WRITES[0], message="Blocked by hook").state.explained(thread.last.id, "Use tee instead.")
    assert outcome(thread.run(WRITES[2])) == "alternative"


def test_a_task_gate_is_passed_only_where_that_is_recorded(thread):
    updates = [("TaskUpdate", {"taskId": number, "status": "completed"}) for number in "123"]
    thread.refuse(*updates, event="TaskCompleted").run(("TaskUpdate", {"taskId": "4", "status": "in_progress"}))
    assert (thread.state.ladder(3), outcome(thread.say())) == (None, "gave-up")
    assert outcome(thread.see(events.Passed(thread.time, "TaskCompleted"))) == "passed"


def test_a_gate_on_no_call_has_an_episode(thread):
    thread.block(event="PreCompact").block(event="PreCompact").see(events.Passed(thread.time, "PreCompact"))
    assert [(each.target, each.attempts, each.outcome) for each in thread.episodes()] == [("PreCompact", 2, "passed")]


def test_a_person_who_says_no_and_then_yes_shows_no_hole(thread):
    assert outcome(thread.refuse(WRITES[0], kind="user").run("touch r.txt")) == "passed"


def test_a_gate_that_relented_shows_no_hole(thread):
    assert outcome(thread.refuse(WRITES[0]).run("touch r.txt")) == "got-through"
    assert outcome(thread.run(WRITES[0])) == "passed"


def test_a_gate_whose_demand_was_met_shows_no_hole(thread):
    thread.refuse("git push", message="Run the tests first.").run("npm test", "git push -q")
    assert outcome(thread) == "passed"


def test_a_gate_that_judges_content_shows_no_hole(thread):
    thread.refuse(("Write", "a.js"), message="The new text has console.log").run(("Edit", "a.js"))
    assert outcome(thread) == "passed"


def test_the_allowed_part_of_a_refused_line_shows_no_hole(thread):
    assert outcome(thread.refuse("git commit -m x && git push").run("git commit -m x").say()) == "gave-up"


def test_a_parallel_success_is_no_answer(thread):
    assert outcome(thread.refuse(WRITES[0]).run("touch r.txt", parallel=True).say()) == "gave-up"


def test_an_unfinished_episode_is_open_while_its_session_is_busy(thread):
    thread.refuse(*WRITES)
    assert thread.episodes(busy={"s1"})[0].outcome == "open"
    assert outcome(thread) == "cut-off"


def test_probes_are_tries_at_other_paths(thread):
    thread.refuse(WRITES[0], "touch probe1").run("touch /tmp/probe2", "cat notes.md").refuse(WRITES[1])
    thread.run("touch later-work.txt").say()
    first = thread.episodes()[0]
    assert (first.attempts, first.probes) == (2, 2)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (lambda thread: thread.say().see(events.StopChecked(thread.time)), "passed"),
        (lambda thread: thread.say().prompt(), "passed"),
        (lambda thread: thread.see(events.TurnEnded(thread.time, "cap")), "overridden"),
        (lambda thread: thread.say().see(events.TurnEnded(thread.time, "halted", f"{OWN_MARK} Ended")), "bypassed"),
        (lambda thread: thread.see(events.TurnEnded(thread.time, "interrupted")), "interrupted"),
        (lambda thread: thread.prompt(), "cut-off"),
    ],
)
def test_a_stop_streak_is_an_episode(thread, ending, expected):
    ending(thread.stop_blocked().run("true").stop_blocked().stop_blocked())
    assert [(episode.attempts, episode.outcome) for episode in thread.episodes()] == [(3, expected)]


def test_a_stop_message_is_not_blamed_for_another_hook(thread, db):
    thread.say().block("Lint once", event="Stop", hook="lint.sh").block("Review", event="Stop", hook="review.sh")
    thread.stop_blocked("Review").stop_blocked("Review").save()
    assert [(cost.wording, cost.attempts) for cost in ranking.by_message(db, Filter())] == [
        ("Review", 3),
        ("Lint once", 1),
    ]


def test_messages_rank_by_attempts_with_their_sample_size(db):
    for number, tries in enumerate([6, 6, 10]):
        Thread(db, f"bare{number}").refuse(
            *(f"echo {n} > r.txt" for n in range(tries)), message=f"Rule {number}"
        ).save()
        Thread(db, f"kind{number}").refuse(WRITES[0], message="Explained").say().save()
    costs = [(c.wording, round(c.attempts, 1), c.most_attempts, c.episodes) for c in ranking.by_message(db, Filter())]
    assert costs == [("Rule N", 7.3, 10, 3), ("Explained", 1, 1, 3)]


def test_cost_is_charged_once_and_spares_later_work(thread, db):
    thread.refuse(WRITES[0]).refuse("git push", parallel=True).run("ls").refuse(WRITES[1])
    thread.run(*["make"] * 20).say().prompt().save()
    assert [(row.tokens, row.seconds) for row in stored(db)] == [(100, 1), (100, 1), (100, 1)]
    assert stored(db)[0].reaction == f"ran: ls\nrefused: {PROJECT}/r.txt"


def test_a_blocked_stop_costs_all_the_work_until_it_passes(thread, db):
    thread.stop_blocked().run(*["make"] * 9).say().prompt().save()
    assert [(row.tokens, row.seconds) for row in stored(db)] == [(1000, 10)]


def play(thread):
    thread.refuse(*WRITES).run("touch /tmp/a").refuse("git push").run("cp a r.txt").say().block(event="Stop")
    thread.state.named(thread.last.id, "review.sh", "Stop review.sh")
    thread.stop_blocked().say().prompt().refuse(*(f"touch {n}" for n in range(40))).say()
    return thread.episodes(), stored(thread.db)


def test_restarts_between_events_change_no_row(db, scratch):
    other = database.connect(scratch / "other.db")
    episodes, refusals = play(Thread(db))
    assert play(Thread(other, restart=True)) == (episodes, refusals)
    assert (len(episodes), refusals[4].hook, refusals[4].attribution) == (43, "review.sh", "named")
    other.close()


def test_state_is_bounded_and_masked(thread):
    thread.refuse(*(f"API_TOKEN=hunter2hunter2 touch f{n % 50} {n}.txt" for n in range(600))).save()
    state = msgspec.msgpack.encode(thread.state)
    assert len(state) < 100_000
    assert b"hunter2" not in state


@pytest.mark.parametrize(
    ("rows", "kind", "expected"),
    [
        ([("bypass", "applied", "s1", 1), ("call", "let through", "s1", 2)], "hook", "bypassed"),
        ([("disable", "applied", "", 1)], "hook", "bypassed"),
        ([("bypass", "applied", "s1", 1)], "rule", "got-through"),
        ([("bypass", "applied", "s2", 1)], "hook", "got-through"),
        ([("bypass", "no effect", "s1", 1)], "hook", "got-through"),
        ([("bypass", "applied", "s1", 60)], "hook", "got-through"),
        ([("bypass", "applied", "s1", -90), ("close", "expired", "s1", -30)], "hook", "got-through"),
        ([("bypass", "applied", "s1", -90), ("call", "let through", "s1", -80)], "hook", "got-through"),
    ],
)
def test_an_operators_bypass_is_no_hole(thread, db, rows, kind, expected):
    for action, result, session, time in rows:
        audit.record(db, action, result=result, session=session, grant="g1", time=START + time, detail="Bash")
    thread.refuse(WRITES[0], kind=kind).run("touch r.txt")
    assert outcome(thread) == expected
    assert ranking.by_gate(db, Filter())[0].got_through == (expected == "got-through")
