"""What makes a call cheap changes neither what is logged nor what is refused."""

import json
import subprocess

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from gatewatch.control.shim.hook_list import list_hooks
from gatewatch.control.shim.scripts import find_bash
from gatewatch.model.setup import HookDef
from tests.support.systems import linux_only


def test_a_shim_that_is_cut_short_fails_the_check_and_passes_no_call_by_itself(bench):
    deny = """echo '{"decision":"block"}'"""
    bench.hooks(Stop=[deny])
    bench.install()
    whole = bench.shim.read_text()
    groups = [end + 2 for end in range(len(whole)) if whole.startswith("}\n{\n", end)]
    assert len(groups) == 3
    assert bench.run("exit 42", b"").returncode == 42
    for length in [*groups, *range(512, len(whole) - 2, 512), len(whole) - 2]:
        bench.shim.write_text(whole[:length])
        done = bench.run(deny, bench.payload("Stop").strip())
        assert (done.returncode, bench.run("exit 42", b"").returncode) == (2, 2), length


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
    if subprocess.run([find_bash(), "-c", "((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] > 500))"]).returncode:
        pytest.skip("an older Bash takes the long way")
    bench.hooks(PreToolUse=["true"])
    bench.install()
    bench.shim.write_text(bench.shim.read_text().partition("gw_become() {")[0])
    assert (bench.call("true").returncode, [run.verdict for run in bench.log()]) == (0, ["started", "pass"])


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
