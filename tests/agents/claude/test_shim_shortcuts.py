"""What makes a call cheap changes neither what is logged nor what is refused."""

import json
import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from gatewatch.agents.claude.shim.files import PREFIX
from gatewatch.collectors.own_hooks import is_shim_check, shim_check_entry
from gatewatch.control.actions import plan_install, plan_uninstall
from gatewatch.control.shim.hook_list import list_hooks
from gatewatch.control.shim.seal import BASH
from gatewatch.model.setup import HookDef
from tests.support.systems import linux_only
from tests.support.wrap_bench import WrapBench

EARLIER_SCRIPT = (
    "p=$CLAUDE_CODE_SHELL_PREFIX; case $p in */gatewatch/shim.sh) ;; *) exit 0;; esac; "
    'GATEWATCH_CHAINED_PREFIX= GATEWATCH_INHERITED_PREFIX= "$p" "exit 42" </dev/null >/dev/null 2>&1; '
    '[ $? = 42 ] && exit 0; echo "The gatewatch shim $p is missing or cannot run here, so no hook can check this. '
    "Retrying will not help. Tell the operator: run 'gatewatch install' again, mount that folder at the same path if "
    "this is a container (it needs Bash), or run 'gatewatch uninstall'.\" >&2; exit 2"
)
EARLIER = shim_check_entry() | {"args": ["-n", "0", "/bin/sh", "-c", EARLIER_SCRIPT]}
sealable = pytest.mark.skipif(not os.path.exists(BASH) or os.path.getmtime(BASH) < 1e9, reason="no Bash to seal with")


def check(bench, entry=None, bash=BASH):
    entry = entry or shim_check_entry()
    command = [entry["command"], *(word.replace(BASH, str(bash)) for word in entry["args"])]
    return subprocess.run(command, env=bench.env(**{PREFIX: str(bench.shim)}), capture_output=True).returncode


def is_sealed(path):
    return path.stat().st_mtime_ns == os.stat(BASH).st_mtime_ns


def rewrite_under_its_time(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@sealable
def test_a_sealed_shim_is_not_run_unless_bash_is_another_or_gone(bench):
    bench.install()
    rewrite_under_its_time(bench.shim, "#!/bin/sh\nexit 127\n")
    other = shutil.copy("/bin/sh", bench.project / "bash")
    assert [check(bench, bash=bash) for bash in (BASH, other, bench.project / "none")] == [0, 2, 2]
    rewrite_under_its_time(bench.shim, "")
    assert check(bench) == 2


@sealable
def test_a_whole_shim_passes_without_its_seal_and_install_renews_it(bench):
    bench.install()
    bench.shim.touch()
    assert (is_sealed(bench.shim), check(bench), check(bench, EARLIER)) == (False, 0, 0)
    bench.install()
    assert (is_sealed(bench.shim), check(bench), check(bench, EARLIER)) == (True, 0, 0)


def test_a_shim_that_does_not_run_gets_no_seal(bench, monkeypatch):
    monkeypatch.setattr("gatewatch.control.shim.scripts.joined", lambda *_: "#!/bin/sh\nexit 127\n")
    bench.install()
    assert check(bench) == 2


def test_a_shim_that_is_cut_short_passes_no_call_by_itself(bench):
    """An archive may be unpacked in part, and with its times."""
    deny = """echo '{"decision":"block"}'"""
    bench.hooks(Stop=[deny])
    bench.install()
    whole = bench.shim.read_text()
    groups = [end + 2 for end in range(len(whole)) if whole.startswith("}\n{\n", end)]
    assert len(groups) == 3
    for length in [*groups, *range(512, len(whole) - 1, 512)]:
        rewrite_under_its_time(bench.shim, whole[:length])
        done = bench.run(deny, bench.payload("Stop").strip())
        assert done.returncode == 2, length


@pytest.mark.parametrize("plan", [plan_install, plan_uninstall])
def test_the_earlier_check_is_still_ours(bench, plan):
    theirs = {"type": "command", "command": "./guard.sh"}
    table = {"PreToolUse": [{"hooks": [theirs, EARLIER]}], "PreCompact": [{"hooks": [EARLIER]}]}
    bench.user_settings.write_text(json.dumps({"env": {PREFIX: str(bench.shim)}, "hooks": table}))
    assert is_shim_check(" ".join([EARLIER["command"], *EARLIER["args"]]))
    bench.do(plan)
    after = json.loads(bench.user_settings.read_text())["hooks"]
    ours = [shim_check_entry()] * (plan is plan_install)
    assert [[hook for group in after[event] for hook in group["hooks"]] for event in table] == [[theirs, *ours], ours]


def test_an_action_brings_the_earlier_check_up_to_date(bench):
    bench.hooks(PreToolUse=["exit 2"])
    bench.install()
    current = json.loads(bench.user_settings.read_text())
    earlier = current | {"hooks": current["hooks"] | {"PreToolUse": [{"hooks": [EARLIER]}]}}
    bench.user_settings.write_text(json.dumps(earlier))
    bench.bypass("PreToolUse 0")
    assert json.loads(bench.user_settings.read_text()) == current


KEYS = [
    "session_id",
    "agent_id",
    "hook_event_name",
    "tool_name",
    "tool_use_id",
    "tool_input",
    "tool_calls",
    "tool_cost",
]
KEY = st.sampled_from([*KEYS, "last_assistant_message"])
VALUE = st.recursive(
    KEY | st.sampled_from(["", "a b", "é*", 'x"y', "x\\", "\x7f", "z" * 400, None]),
    lambda inner: st.dictionaries(KEY, inner, max_size=2),
    max_leaves=3,
)
COMPACT = (",", ":")


@settings(max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(KEY, VALUE, max_size=4), st.booleans(), st.sampled_from([COMPACT, COMPACT, (", ", " : ")]))
@example({"agent_id": "a1", "tool_name": "Bash", "tool_input": {"agent_id": "x"}, "tool_use_id": "t"}, True, COMPACT)
@example({"tool_name": "Bash", "tool_input": {"agent_id": "x", "tool_use_id": "y"}}, True, COMPACT)
def test_the_usual_call_is_logged_as_the_long_way_logs_it(bench, more, ids_first, separators):
    if not bench.shim.exists():
        bench.install()
        list_hooks(bench.paths, [HookDef("Stop", "cat", "cat", "", "user")])
    ids, log = {"session_id": "one", "hook_event_name": "Stop"}, bench.paths.data_dir / "log/hooks.log"
    data = json.dumps(ids | more if ids_first else more | ids, separators=separators, ensure_ascii=False).encode()
    logged = []
    for end in (b"\n", b" "):  # Only the client's own line takes the short way.
        log.write_text("")
        assert bench.run("cat", data + end).stdout == data + end
        logged.append(
            [(fields[2], fields[4:]) for fields in (line.split("\t") for line in log.read_text().split("\n")[:-1])]
        )
    assert logged[0] == logged[1]


def test_the_usual_call_needs_only_the_start_of_the_shim(bench):
    if subprocess.run([BASH, "-c", "((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] > 500))"]).returncode:
        pytest.skip("an older Bash takes the long way")
    bench.hooks(PreToolUse=["true"])
    bench.install()
    bench.shim.write_text(bench.shim.read_text().partition("gw_become() {")[0])
    assert (bench.call("true").returncode, [run.verdict for run in bench.log()]) == (0, ["started", "pass"])


@sealable
def test_a_wrapped_hook_starts_a_sealed_shim_once(bench):
    wraps = WrapBench(bench.paths, bench.db, bench.project / "other", "codex")
    wraps.hooks(Stop="true")
    shim = wraps.paths.data_dir / "shim.sh"
    rewrite_under_its_time(shim, "#!/bin/sh\necho >> starts; exit 42\n")
    wraps.call("Stop")
    assert (wraps.project / "starts").read_text() == "\n"
    shim.touch()
    wraps.call("Stop")
    assert (wraps.project / "starts").read_text() == "\n" * 3


@linux_only("it reads /proc")
@pytest.mark.parametrize("start", ["", "trap '' INT QUIT HUP; "])
def test_a_hook_has_the_signals_that_it_would_have_had(bench, start):
    line = "exec grep -E '^Sig(Ign|Blk)' /proc/self/status"
    bench.hooks(Stop=[line])
    bench.install()
    direct, shimmed = (
        subprocess.run(["sh", "-c", f'{start}"$@"', "sh", *way, line], input=bench.payload("Stop"), capture_output=True)
        for way in (["sh", "-c"], [bench.shim])
    )
    assert (shimmed.stdout, bench.log()[-1].verdict) == (direct.stdout, "pass")
