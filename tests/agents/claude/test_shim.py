"""With no grant, the client must not be able to tell that the shim is there."""

import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gatewatch.agents.claude.shim.files import write_scripts
from gatewatch.control.actions import plan_note
from gatewatch.control.shim.hook_list import hook_id, list_hooks
from gatewatch.model.setup import HookDef
from tests.support.rig import wait_for
from tests.support.scratch import REPOSITORY
from tests.support.systems import linux_only

DENY = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}})
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=40)
BYTES = st.binary(max_size=200) | st.builds(
    lambda part, times: part * times, st.binary(max_size=9), st.integers(0, 9000)
)


def listed(bench, command):
    if not bench.shim.exists():
        bench.install()
    list_hooks(bench.paths, [HookDef("Stop", command, command, "", "user")])
    return command


def verdicts(bench):
    return [run.verdict for run in bench.log() if run.verdict != "started"]


@settings(max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(TEXT, TEXT, st.integers(0, 3000), st.none() | BYTES, BYTES, BYTES, st.integers(0, 255), st.booleans())
def test_any_command_input_and_output_pass_unchanged(bench, word, content, repeat, raw, out, err, status, known):
    (bench.project / "out").write_bytes(out)
    (bench.project / "err").write_bytes(err)
    command = f"printf %s {shlex.quote(word)}; cat out -; cat err >&2; exit {status}"
    listed(bench, command if known else "true")
    data = bench.payload(tool_input={"content": content * repeat}) if raw is None else raw
    done = bench.run(command, data)
    assert (done.returncode, done.stdout, done.stderr) == (status, word.encode() + out + data, err)


def test_the_scripts_pass_shellcheck():
    folder, shellcheck = REPOSITORY / "gatewatch/control/shim", Path(sys.executable).with_name("shellcheck")
    done = subprocess.run([shellcheck, "-x", "-a", "shim.sh"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("command", "event", "verdict"),
    [
        ("exit 0", "Stop", "pass"),
        ("exit 2", "Stop", "block"),
        ("exit 2", "SessionStart", "crash"),
        ("no-such-script", "Stop", "crash"),
        (f"echo '{DENY}'", "PreToolUse", "block"),
        (f"echo hello; echo '{DENY}'", "PreToolUse", "pass"),
        ("""printf '{\n "decision" : "block"\n}'""", "Stop", "block"),
        (r"""printf %s '{"systemMessage":"say {\"decision\":\"block\"}"}'""", "Stop", "pass"),
        ("""echo '{"async":true}'; exit 2""", "Stop", "pass"),
        ("exit 2", "TaskCompleted", "block"),
        ("exit 2", "PermissionRequest", "crash"),
        ("""echo '{"decision":"block"}'""", "PermissionRequest", "pass"),
        ("""echo '{"continue":false}'""", "PostToolUse", "block"),
        ("""echo '{"continue":false}'""", "PostToolUseFailure", "pass"),
        ("""echo '{"continue":false}'""", "Stop", "pass"),
        (f"echo '{DENY.replace('deny', 'ask')}'", "PreToolUse", "asked"),
        (f"echo '{DENY.replace('PreToolUse', 'PreModelSwitch')}'", "PreModelSwitch", "block"),
        (
            """echo '{"hookSpecificOutput":{"hookEventName":"Elicitation","action":"decline"}}'""",
            "Elicitation",
            "block",
        ),
    ],
)
def test_each_call_is_logged_with_its_verdict(bench, command, event, verdict):
    bench.call(listed(bench, command), event, agent_id="a1", env={"CLAUDE_PLUGIN_ROOT": "/p q"})
    started, ended = bench.log()
    assert (started.verdict, ended.verdict, ended.hook, ended.event) == ("started", verdict, command, event)
    assert (ended.session, ended.subagent, ended.plugin_root, ended.pid) == ("one", "a1", "/p q", started.pid)
    assert ended.seconds > 0 or ended.time == int(ended.time)  # Bash 3.2 logs whole seconds.


def test_a_large_input_keeps_its_call_id_and_nothing_of_it_is_stored(bench):
    bench.call(listed(bench, "exit 2"), tool_input={"tool_use_id": "fake", "content": "secret " * 200_000})
    assert (bench.log()[-1].call, bench.log()[-1].tool) == ("toolu_1", "Bash")
    assert b"secret" not in (bench.paths.data_dir / "log/hooks.log").read_bytes()


def start(bench, command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([bench.shim, command], **pipes, env=bench.env(), cwd=bench.project, start_new_session=True)


def test_output_is_not_held_back_and_a_timeout_is_logged(bench):
    with start(bench, listed(bench, """printf '{"async":true}'; sleep 200""")) as shim:
        shim.stdin.write(bench.payload())
        shim.stdin.close()
        assert shim.stdout.read(14) == b'{"async":true}'
        assert [run.verdict for run in bench.log()] == ["started"]
        os.killpg(shim.pid, signal.SIGTERM)
    assert (shim.returncode, verdicts(bench)) == (-signal.SIGTERM, ["timeout"])


def test_a_background_child_that_holds_stdout_is_not_waited_for(bench):
    with start(bench, listed(bench, f"sleep 200 & echo '{DENY}'")) as shim:
        shim.stdin.write(bench.payload())
        shim.stdin.close()
        assert shim.wait(60) == 0
        os.killpg(shim.pid, signal.SIGKILL)
        assert json.loads(shim.stdout.read()) == json.loads(DENY)
    assert verdicts(bench) == ["block"]


def test_a_daemon_that_a_hook_starts_inherits_no_pipe_of_the_shim(bench):
    done = bench.call(listed(bench, "sleep 200 >/dev/null 2>&1 </dev/null & echo $!"))
    os.kill(int(done.stdout), signal.SIGKILL)
    assert verdicts(bench) == ["pass"]


def test_an_mcp_server_keeps_its_stdin_and_oddly_named_variables(bench):
    bench.install()
    with start(bench, "cat") as server:
        server.stdin.write(b"ping\n")
        server.stdin.flush()
        assert server.stdout.readline() == b"ping\n"
    assert b"my-key=1" in bench.run("env", **{"my-key": "1"}).stdout
    assert bench.log() == []


def test_each_line_gets_its_own_shell_and_the_same_environment(bench):
    env = {"SHELL": "/bin/bash", "LC_ALL": "C.UTF-8", "BASH_ENV": "/dev/null"}
    bench.install()
    assert bench.run("[[ a ]] && pwd -P >| ./claude-1-cwd", **env).returncode == 0
    direct = subprocess.run(["/bin/sh", "-c", "env"], env=bench.env(**env), cwd=bench.project, capture_output=True)
    for command in ("env", listed(bench, "env #")):
        changed = set(bench.call(command, env=env).stdout.splitlines()) ^ set(direct.stdout.splitlines())
        assert {line.partition(b"=")[0] for line in changed} <= {b"SHLVL", b"_"}


@pytest.mark.parametrize("flags", ["", " -x"])
def test_it_chains_to_the_users_prefix(bench, flags):
    prefix = bench.project / "my prefix"
    prefix.write_text('#!/bin/sh\n[ "$1" = -x ] && shift\necho wrapped >&2\nexec sh -c "$1"\n')
    prefix.chmod(0o755)
    bench.user_settings.write_text(json.dumps({"env": {"CLAUDE_CODE_SHELL_PREFIX": f"{prefix}{flags}"}}))
    for command in (listed(bench, "exit 2"), "exit 2 # not listed"):
        done = bench.call(command, env=json.loads(bench.user_settings.read_text())["env"])
        assert (done.returncode, done.stderr) == (2, b"wrapped\n")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param("full", marks=linux_only("it needs /dev/full")),
        "read-only",
        "no log folder",
        "size limit",
        "only the script",
        "no PATH",
    ],
)
def test_the_hook_decides_whatever_is_wrong_with_the_folder(bench, damage):
    commands, data = (
        [listed(bench, f"echo out; echo err >&2; exit {status}") for status in (0, 2)],
        bench.paths.data_dir,
    )
    if damage == "full":
        (data / "log/hooks.log").symlink_to("/dev/full")
    elif damage == "read-only":
        (data / "log/hooks.log").mkdir()  # Unlike a mode, this stops root too.
    elif damage in ("no log folder", "only the script"):
        shutil.rmtree(data / ("log" if damage == "no log folder" else "hooks"))
    limit = (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))) if damage == "size limit" else None
    env = bench.env(PATH="/nowhere") if damage == "no PATH" else bench.env()
    runs = [
        subprocess.run([bench.shim, command], input=bench.payload(), capture_output=True, env=env, preexec_fn=limit)
        for command in commands
    ]
    assert [(run.returncode, run.stdout, run.stderr) for run in runs] == [
        (0, b"out\n", b"err\n"),
        (2, b"out\n", b"err\n"),
    ]


@pytest.mark.slow
def test_the_log_is_bounded_with_no_gatewatch_running(bench):
    command, log = listed(bench, "true"), bench.paths.data_dir / "log/hooks.log"
    log.write_bytes(b"\n" * 5_000_000)
    assert wait_for(lambda: [bench.call(command) for _ in range(20)] and log.with_suffix(".log.1").exists(), 120)
    bench.call(command)
    assert log.stat().st_size < 100_000
    assert log.stat().st_mode & 0o777 == 0o600


SLOW_DENY = f"sleep 1.3; echo '{DENY}'"
BASH_VARIABLES = {
    "TMOUT": "1", "FUNCNEST": "1", "POSIXLY_CORRECT": "y", "BASH_COMPAT": "31", "EXECIGNORE": "*", "GLOBIGNORE": "*",
    "SHELLOPTS": "errexit:noglob:noclobber:nounset:noexec", "BASHOPTS": "failglob:nocasematch:nullglob",
    "BASH_ENV": "/dev/stdin", "CDPATH": "/", "TMPDIR": "/nowhere", "LC_NUMERIC": "C", "BASH_FUNC_printf%%": "() { :; }",
}  # fmt: skip
OWN_NAMES = (
    "BASH",
    "BASH_VERSINFO",
    "EPOCHREALTIME",
    "BASH_REMATCH",
    "PIPESTATUS",
    "IFS",
    "RANDOM",
    "REPLY",
    "gw_skip",
    "gw_hold",
    "gw_grant",
    "gw_output",
)


@pytest.mark.parametrize("waiting_note", [False, True])
@pytest.mark.parametrize("env", [BASH_VARIABLES, dict.fromkeys(OWN_NAMES, "0")], ids=["bash's", "the shim's"])
def test_inherited_variables_change_no_verdict(bench, env, waiting_note):
    if "SHELLOPTS" in env and sys.platform != "linux":
        pytest.skip("there /bin/sh is Bash, and obeys them itself")
    bench.hooks(PreToolUse=[SLOW_DENY])
    bench.do(plan_note, "one", "Hello") if waiting_note else listed(bench, SLOW_DENY)
    done = bench.call(SLOW_DENY, env=env)
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert (done.returncode, done.stderr, verdicts(bench)) == (0, b"", ["block"])


@linux_only("only Linux shows the options that Bash has replaced")
def test_a_hook_gets_the_variables_that_the_shim_set_aside(bench):
    env = {name: value for name, value in BASH_VARIABLES.items() if name.isidentifier()}
    env |= {"SHELLOPTS": "pipefail", "PATH": "/nowhere:/usr/bin:/bin"}
    for command in ("env", listed(bench, "env #")):
        seen = dict(line.split("=", 1) for line in bench.call(command, env=env).stdout.decode().splitlines())
        assert seen.items() >= env.items()


def test_the_shim_uses_no_program_that_the_path_puts_first(bench):
    for name in ("cat", "tee", "grep", "sed"):
        (bench.project / name).symlink_to(shutil.which("true"))
    done = bench.call(listed(bench, f"echo '{DENY}'"), env={"PATH": f"{bench.project}:/usr/bin:/bin"})
    assert json.loads(done.stdout) == json.loads(DENY)


LOG = "expected {1}, got 2\n" * 400_000


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("waiting_note", [False, True])
@pytest.mark.parametrize(
    ("output", "status", "verdict"),
    [
        (LOG, 2, "block"),
        (LOG, 0, "pass"),
        (json.dumps({"reason": LOG, "decision": "block"}), 0, "block"),
        (json.dumps({"decision": "block", "reason": LOG}, indent=2), 0, "block"),
        (json.dumps({"systemMessage": LOG + '{"decision":"block"}'}), 0, "pass"),
    ],
    ids=range(5),
)
def test_megabytes_of_output_pass_whole_and_are_judged(bench, output, status, verdict, waiting_note):
    (bench.project / "out").write_text(output)
    command = f"cat out; exit {status}"
    bench.hooks(Stop=[command])
    bench.do(plan_note, "one", "Hello") if waiting_note else listed(bench, command)
    done = bench.call(command, "Stop")
    assert (done.returncode, done.stdout == output.encode(), verdicts(bench)) == (status, True, [verdict])
    assert (b"Hello" in done.stderr) == (waiting_note and status == 2)


@linux_only("counts reads in /proc")
@pytest.mark.parametrize("waiting_note", [False, True])
def test_output_is_not_read_a_byte_at_a_time(bench, waiting_note):
    """That made a hook with a long log time out, which the client takes for a pass."""
    (bench.project / "out").write_text(LOG)
    bench.hooks(Stop=["cat out; exit 2"])
    bench.do(plan_note, "one", "Hello") if waiting_note else listed(bench, "cat out; exit 2")
    # A process's count takes in those of the children that it has waited for.
    script = '"$0" "cat out; exit 2" >/dev/null; grep syscr /proc/$$/io'
    done = subprocess.run(
        ["sh", "-c", script, bench.shim],
        input=bench.payload("Stop"),
        capture_output=True,
        env=bench.env(),
        cwd=bench.project,
    )
    assert 0 < int(done.stdout.split()[1]) < len(LOG) / 20
    assert verdicts(bench) == ["block"]


def test_with_a_note_waiting_a_background_child_holds_nothing_back(bench):
    command = f"(sleep 0.3; echo late) & sleep 200 >&1 & echo '{DENY}'"
    bench.hooks(PreToolUse=[command])
    bench.do(plan_note, "one", "Hello")
    with start(bench, command) as shim:
        shim.stdin.write(bench.payload())
        shim.stdin.close()
        assert shim.wait(60) == 0
        assert b"Hello" in shim.stdout.readline()
        assert shim.stdout.readline() == b"late\n"
        os.killpg(shim.pid, signal.SIGKILL)


def test_a_hook_whose_command_holds_a_secret_is_known_without_it(bench):
    first, second = (f"API_TOKEN=Zq7Kp2Lm9Rt4Vw{end} sh -c 'exit 2'" for end in "12")
    bench.hooks(Stop=[first, second])
    bench.install()
    for file in (bench.paths.data_dir / "hooks").iterdir():  # As the first release listed them.
        file.write_text(next(command for command in (first, second) if hook_id(command) == file.name) + "\0")
    bench.hooks(Stop=[first])
    write_scripts(bench.paths)
    bench.bypass("Stop 0")
    assert [bench.call(command, "Stop").returncode for command in (first, second)] == [0, 2]
    assert verdicts(bench) == ["bypassed", "block"]
    kept = [file.read_bytes() for file in bench.paths.data_dir.rglob("*") if file.is_file()]
    assert b"Zq7Kp2" not in b"".join(kept)


@pytest.mark.parametrize("waiting_note", [False, True])
@pytest.mark.parametrize("size", [1, 9000])
def test_a_hook_inherits_no_descriptor_of_the_shim(bench, size, waiting_note):
    command = (
        f"""{sys.executable} -c 'import os; print([n for n in range(3, 99) if os.path.exists(f"/dev/fd/{{n}}")])'"""
    )
    bench.hooks(PreToolUse=[command])
    bench.do(plan_note, "one", "Hello") if waiting_note else listed(bench, command)
    assert bench.call(command, tool_input={"content": "x" * size}).stdout == b"[]\n"
