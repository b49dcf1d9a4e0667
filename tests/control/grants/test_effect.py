"""A grant opens only what was shown, and `applied` means that the refused call or stop went through."""

import json
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from gatewatch.config.load import parse_config
from gatewatch.control.actions import plan_bypass, plan_end_turn, plan_revoke
from gatewatch.control.execute import execute
from gatewatch.control.grants import journal
from gatewatch.control.grants.reconcile import review_grants
from gatewatch.errors import GatewatchError
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import audit
from tests.support.rig import wait_for
from tests.support.transcript import Transcript

GUARD = "exit 2"


class Night:
    """One session whose calls go through the real shim and into a transcript."""

    def __init__(self, bench):
        self.bench, self.chat = bench, Transcript(bench.paths.claude_dirs[0], bench.project)
        self.chat.id = "one"
        self.chat.path = self.chat.path.with_name("one.jsonl")
        self.chat.prompt()
        bench.session_fields = {"files": {"": str(self.chat.path)}}
        bench.gate_fields = {"blocks": 3}

    def bypass(self, key, **options):
        self.grant = self.bench.bypass(key, **options)
        self.chat.now = time.time()

    def call(self, command):
        payload = self.bench.payload(session="one").replace(
            b"toolu_1", self.chat.call(command=command).last_call.encode()
        )
        assert self.bench.run(GUARD, payload).returncode == 0
        return self.chat

    def result(self):
        self.bench.context()
        return self.bench.result_of(self.grant)


@pytest.fixture
def night(bench):
    bench.hooks(PreToolUse=[GUARD], Stop=[GUARD])
    return Night(bench)


def test_applied_waits_for_the_refused_call_itself(night):
    night.chat.deny(GUARD, command="make deploy").deny(GUARD, command="make deploy")
    night.bypass("PreToolUse 0")
    night.call("ls").result()
    assert night.result() == ("pending", "")
    night.call("make deploy").result("PreToolUse:Bash hook error: [./second.sh]: Frozen", error=True)
    assert night.result() == ("no effect", "the gate let it go, but second.sh refused it: Frozen")
    night.call("make deploy")
    assert night.result()[0] == "no effect"
    night.chat.result("Exit code 1", error=True)
    assert night.result() == ("applied", "")


def test_a_permission_rule_behind_the_gate_gives_no_effect(night):
    night.chat.deny(GUARD, command="rm x")
    night.bypass("PreToolUse 0")
    night.call("rm x").result("Permission to use Bash with command rm x has been denied.", error=True)
    assert "a permission rule refused it" in night.result()[1]


def test_after_one_refusal_upon_another_the_next_call_of_that_tool_stands_in(night):
    night.chat.deny(GUARD, command="ls").deny(GUARD, command="pwd")
    night.bypass("PreToolUse 0")
    night.call("npm test").result()
    assert night.result() == ("applied", "")


def test_a_single_pass_that_goes_to_another_call_says_so(night):
    night.chat.deny(GUARD, command="make deploy")
    night.bypass("PreToolUse 0", once=True)
    night.call("ls").result()
    assert night.result() == ("no effect", "the one pass went to a call that had not been refused")
    assert journal.ids(night.bench.paths) == []


def test_a_grant_that_ends_with_its_call_unseen_claims_neither_result(night):
    night.chat.deny(GUARD, command="make deploy")
    night.bypass("PreToolUse 0")
    night.call("make deploy")
    night.bench.do(plan_revoke, [night.grant])
    assert night.result() == ("pending", "the gate was open, but what it refused was not seen to pass")


def test_the_audit_quotes_a_call_even_where_no_session_can_be_read(night):
    night.bypass("PreToolUse 0")
    night.call("make deploy").result()
    review_grants(night.bench.paths, night.bench.db, Snapshot(time.time()), once=True)
    assert [row.detail for row in audit.entries(night.bench.db) if row.action == "call"] == ["Bash make deploy"]


def test_a_stop_is_applied_only_once_no_other_gate_holds_it(night):
    night.chat.blocked_stops(3, GUARD)
    night.bypass("Stop 1")
    night.chat.say()
    night.bench.call(GUARD, "Stop")
    assert night.result()[0] == "pending"
    night.chat.feedback("./tests.sh", "Red").add("system", subtype="stop_hook_summary")
    assert night.result() == ("no effect", "the gate let it go, but tests.sh refused it: Red")
    night.chat.say().add("system", subtype="stop_hook_summary")
    assert night.result() == ("applied", "")


def deny(reason):
    verdict = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': verdict}))}"


SEEN = "No deploys after 17:00 (see /etc/freeze)"


@pytest.mark.parametrize("form", ["shell", "exec"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f'grep -q \'"command":"make deploy"\' && {deny("No deploys after 18:30 (see /srv/freeze)")}', ""),
        ("grep -q 'rm -rf' && exit 2; exit 0", "lets the refused call pass"),
        (deny("Tests are red"), "in other words"),
        ("exit 1", "exited 1"),
    ],
)
def test_an_inferred_hook_is_opened_only_once_it_gives_the_refusal_that_was_seen(bench, form, body, cause):
    body = f"touch ran; {body}"
    bench.hooks(PreToolUse=[body if form == "shell" else {"command": "sh", "args": ["-c", body]}])
    night, before = Night(bench), bench.settings.read_bytes()
    night.chat.deny(None, SEEN, command="make deploy")
    bench.gate_fields = {"attribution": "inferred", "message": SEEN}
    plan = plan_bypass(bench.context(), [("one", "PreToolUse 0")])
    assert "first run once" in "".join(plan.warnings) and not (bench.project / "ran").exists()
    with pytest.raises(GatewatchError, match="a policy never runs a hook"):
        plan_bypass(bench.context(actor="policy night"), [("one", "PreToolUse 0")])
    if not cause:
        assert night.bench.bypass("PreToolUse 0") in journal.ids(bench.paths)
        return
    with pytest.raises(GatewatchError, match=cause):
        bench.bypass("PreToolUse 0")
    assert (journal.ids(bench.paths), bench.settings.read_bytes(), bench.shim.exists()) == ([], before, False)
    assert [row.result for row in audit.entries(bench.db)] == ["failed"]


@pytest.mark.parametrize("name", ["/opt/acme/policy.sh", "./mine.sh"], ids=["stranger", "namesake ruled out"])
def test_a_hook_that_no_file_of_the_users_defines_is_neither_opened_nor_overridden(bench, name):
    bench.hooks(Stop=["./mine.sh"])
    context = bench.context()
    session = context.snapshot.sessions[0]
    session.gates[0].hook, session.gates[0].definition = name, None
    session.setup = replace(session.setup, unseen=("policy from a server",))
    for planner, target in [(plan_bypass, [("one", "Stop 0")]), (plan_end_turn, "one")]:
        with pytest.raises(GatewatchError, match=r"cannot be traced to a file of yours.*see policy from a server"):
            planner(context, target)


def test_a_stop_whose_name_fits_a_managed_hook_too_is_not_overridden(bench):
    bench.hooks(Stop=["./mine.sh"])
    context = bench.context()
    session = context.snapshot.sessions[0]
    mine = replace(session.gates[0].definition, aliases=("Checking",))
    session.setup = replace(session.setup, hooks=(mine, replace(mine, command="./acme.sh", scope="managed")))
    session.gates[0].hook, session.gates[0].definition = "Checking", None
    with pytest.raises(GatewatchError, match="managed-policy"):
        plan_end_turn(context, "one")


def test_an_unnamed_stop_that_may_be_managed_is_not_overridden(bench):
    bench.hooks(Stop=["./mine.sh"])
    bench.paths.managed_dir.mkdir()
    (bench.paths.managed_dir / "managed-settings.json").write_text(bench.settings.read_text().replace("mine", "acme"))
    context = bench.context()
    session = context.snapshot.sessions[0]
    del session.gates[1:]
    session.gates[0].attribution, session.gates[0].definition = "unknown", None
    with pytest.raises(GatewatchError, match="managed-policy"):
        plan_end_turn(context, "one")


@pytest.mark.slow(but_one_in=2)
@pytest.mark.parametrize("reader", ["./gate.sh edit", "./other.sh", "./by-library.sh", "[ -e pass ] || exit 2"])
def test_no_other_hook_sees_a_token(bench, reader):
    """The granted call holds its token while the other hook is called, so that call must wait and then lose it."""
    scripts = {
        "gate.sh": '[ "$1" = bash ] && { touch began; until [ -e go ]; do sleep 0.02; done; }; [ -e pass ] || exit 2',
        "other.sh": "[ -e pass ] || exit 2",
        "by-library.sh": '. ./common.sh; [ -e "$FILE" ] || exit 2',
        "common.sh": "FILE=pass",
    }
    for name, text in scripts.items():
        (bench.project / name).write_text(f"#!/bin/sh\n{text}\n")
        (bench.project / name).chmod(0o755)
    bench.hooks(PreToolUse=["./gate.sh bash"], Stop=[reader])
    bench.config = parse_config('[[gate]]\nmatch = "gate.sh bash"\ntoken = "pass"')
    bench.bypass("PreToolUse 0")
    with ThreadPoolExecutor() as pool:
        pool.submit(bench.call, "./gate.sh bash")
        try:
            assert wait_for((bench.project / "began").exists) and (bench.project / "pass").exists()
            assert bench.call(reader, "Stop", session="two").returncode == 2
        finally:
            (bench.project / "go").touch()
    assert bench.call("./gate.sh bash").returncode == 0


def test_the_question_names_each_hook_that_a_token_opens_too(bench):
    unreached = {"command": "./gate.sh", "args": ["edit"]}
    bench.hooks(PreToolUse=["./gate.sh bash"], Stop=[unreached], PostToolUse=["./format.sh"])
    bench.config = parse_config('[[gate]]\nmatch = "gate.sh"\ntoken = "pass"')
    for key, other in [("PreToolUse 0", "Stop gate1"), ("Stop 1", "PreToolUse gate0")]:
        warnings = "".join(plan_bypass(bench.context(), [("one", key)]).warnings)
        assert (other in warnings, "PostToolUse" in warnings) == (True, False)


def test_a_plugins_grant_reaches_each_of_its_versions_and_no_other_plugin(bench):
    bench.hooks(Stop=[GUARD])
    context = bench.context()
    gate = context.snapshot.sessions[0].gates[0]
    gate.definition = replace(gate.definition, plugin_root="/cache/m/kit/1.1", plugin_versions="/cache/m/kit")
    execute(context, plan_bypass(context, [("one", "Stop 0")]))
    roots = ["/cache/m/kit/1.0", "/cache/m/kit/1.1", "/cache/m/kit2/1.0", "/cache/m/kit/1.0/inner", ""]
    assert [bench.call(GUARD, "Stop", env={"CLAUDE_PLUGIN_ROOT": root}).returncode for root in roots] == [0, 0, 2, 2, 2]
