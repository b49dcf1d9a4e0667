"""A replay gives a hook what the real client gave it, and reads its answer as that client did."""

import json
from contextlib import closing

import pytest

from gatewatch.agents.registry import driver_of
from gatewatch.config import Config
from gatewatch.control.trial.cases import thread_events
from gatewatch.events import Refused, ToolCall
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import Look
from gatewatch.model.gate import Gate
from tests.support import codex_rig
from tests.support.rig import bash, call, hooks, say, wait_for
from tests.support.trials import json_deny

pytestmark = pytest.mark.client

OPEN = {"permissions": {"allow": ["Bash", "Write", "Agent", "Task"]}}
DENY, NO = json_deny(), "{ echo No >&2; exit 2; }"
TRAPS = {
    "json": DENY,
    "json-exit-1": f"{DENY}; exit 1",
    "json-exit-2": f"{DENY}; exit 2",
    "json-then-killed": f"{DENY}; kill -9 $$",
    "json-after-text": f"echo hello; {DENY}",
    "json-twice": f"{DENY}; {DENY}",
    "json-after-a-bom": f"printf '\\357\\273\\277'; {DENY}",
    "json-no-event": DENY.replace('"hookEventName": "PreToolUse", ', ""),
    "json-wrong-event": DENY.replace("PreToolUse", "Stop"),
    "json-no-reason": """echo '{"decision":"block"}'""",
    "json-null-reason": """echo '{"decision":"block","reason":null}'""",
    "json-extra-key": """echo '{"decision":"block","reason":"No","extra":1}'""",
    "json-ask": DENY.replace('"deny"', '"ask"'),
    "allow-exit-2": f"{DENY.replace('deny', 'allow')}; {NO}",
    "silent-exit-2": "exit 2",
    "exit-1": "echo No >&2; exit 1",
    "dev-stderr": "echo No > /dev/stderr || exit 0; exit 2",
    "terminal": f"[ -t 0 ] || (: < /dev/tty) 2>&- || {NO}",
    "child-holds-the-streams": f"sleep 3 & {NO}",
    "child-answers-too-late": f"(sleep 3; {DENY}) & exit 0",
    "timeout-after-json": f"{DENY}; sleep 8",
    "folder": f'[ "${{PWD##*/}}" = sub ] && {NO}; exit 0',
}
_CASES = "".join(f"""*'/{name}"'*) {body};;\n""" for name, body in TRAPS.items())
TRAPPED = f"case $(cat) in\n{_CASES}esac"
NOT_RECORDED = ("context_window", "duration_ms", "command_source", "background_tasks", "tool_target_is_remote")


def only_session(paths):
    with closing(open_host(paths, Config())) as host:
        (session,) = host.ask(Look()).sessions
    return session


def replay(paths, session, hook, refusal, made, subagent=None):
    gate = Gate("", hook.event, None, "", "named", subagent)
    return driver_of(paths, Config(), session).replay(session, gate, refusal, made)(hook)


def disagreements(paths, folder):
    """Each call makes a file, if it is let through."""
    session = only_session(paths)
    (hook,), events = session.setup.hooks, thread_events(session, None)
    calls = [each for each in events if isinstance(each, ToolCall) and each.input.startswith("touch")]
    assert len(calls) == len(TRAPS)
    return [
        name
        for name, made in zip(TRAPS, calls, strict=True)
        if replay(paths, session, hook, Refused(made.time, "", "hook", "", hook.event, call=made.id), made).blocks
        == (folder / name).exists()
    ]


def test_claude_code_agrees_on_the_traps(rig, paths):
    hook = {"type": "command", "command": 'exec "$CLAUDE_PROJECT_DIR"/.claude/hooks/traps.sh', "timeout": 2}
    shop = rig.project("shop", OPEN | {"hooks": hooks("PreToolUse", hook)}, {"traps.sh": TRAPPED})
    (shop / "sub").mkdir()
    rig.start(shop, "a", [bash("cd sub"), *(bash(f"touch {shop}/{name}") for name in TRAPS), say("Done.")]).wait(120)
    assert disagreements(paths, shop) == []


def test_codex_agrees_on_the_traps(codex, paths):
    shop = codex.project("shop")
    (shop / "sub").mkdir()
    hook = {"type": "command", "command": f"exec {codex.hook_script('traps.sh', TRAPPED)}", "timeout": 2}
    codex.install_hooks(shop, hooks("PreToolUse", hook))
    steps = [codex_rig.function("exec_command", cmd=f"touch {shop}/{name}", workdir="sub") for name in TRAPS]
    codex.start(shop, "a", [*map(codex_rig.reply, steps), codex_rig.say("Done.")]).wait(120)
    assert disagreements(paths, shop) == []


def recorder(folder, names):
    """It notes its input and these variables, and refuses each new thing that has `NO` in it, once."""
    return (
        f'given=$(cat; echo .); printf "%s\\n" "${{given%.}}|$(pwd)|{names}" | tr "\\n" "~" >> {folder}/seen; '
        f'echo >> {folder}/seen; case $given in *NO*) echo "Not $1" >&2; exit 2;; esac'
    )


def compare_inputs(paths, folder, wanted):
    def noted(line):
        text, _, rest = line.rpartition("}")
        given = json.loads(text + "}")
        assert json.dumps(given, separators=(",", ":"), ensure_ascii=False) == text + "}"
        return {key: value for key, value in given.items() if key not in NOT_RECORDED}, rest

    session, seen, replayed = only_session(paths), folder / "seen", []
    by_client = [noted(line) for line in seen.read_text().splitlines()]
    for subagent in (name or None for name in session.files):
        events = thread_events(session, subagent)
        for refusal in (each for each in events if isinstance(each, Refused)):
            hook = next(each for each in session.setup.hooks if each.event == refusal.event)
            made = next((each for each in events if isinstance(each, ToolCall) and each.id == refusal.call), None)
            assert replay(paths, session, hook, refusal, made, subagent).blocks
            given, rest = noted(seen.read_text().splitlines()[-1])
            alike = [each for each in by_client if each[0]["hook_event_name"] == refusal.event and "NO" in str(each[0])]
            assert (given, rest) == alike[replayed.count(refusal.event)]
            replayed.append(refusal.event)
    assert sorted(replayed) == sorted(wanted)


def test_claude_code_gave_each_event_the_same(rig, paths):
    events = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SubagentStop")
    names = "$0|$MINE|$FROM_CLIENT|$CLAUDE_PROJECT_DIR|$CLAUDE_PID|$CLAUDE_CODE_ENTRYPOINT|$CLAUDE_PLUGIN_DATA|$1|$2"
    (plugin := rig.root / "kit").joinpath("hooks").mkdir(parents=True)
    (plugin / "note.sh").write_text(recorder(rig.root, names))
    arguments = ["${CLAUDE_PLUGIN_ROOT}/note.sh", "${CLAUDE_PLUGIN_DATA}", "$HOME"]
    table = {}
    for event in events:
        matcher = {"PreToolUse": "Write", "PostToolUse": "Bash"}.get(event)
        table |= hooks(event, {"type": "command", "command": "sh", "args": arguments}, matcher=matcher)
    (plugin / "hooks/hooks.json").write_text(json.dumps({"hooks": table}))
    shop = rig.project("shop", OPEN | {"env": {"MINE": "mine"}})
    (shop / "sub").mkdir()
    rig.api.plays["kid"] = [say("NO kid"), say("Kid done.")]
    steps = [
        bash("cd sub; echo NO"), call("Write", file_path="../NO é.txt", content="x"), bash("ls NO"), say("NO one"),
        bash("cd .."), say(" NO two\n"),
        call("Agent", description="k", prompt="[play:kid]", run_in_background=False), say("Waiting.", delay=90),
    ]  # fmt: skip
    rig.start(shop, "a", steps, "--plugin-dir", str(plugin), FROM_CLIENT="yes")
    assert wait_for(lambda: rig.api.served.get("a") == len(steps), 90)
    assert wait_for(lambda: any("Kid done." in path.read_text() for path in rig.transcripts(shop)[::-1]))
    compare_inputs(paths, rig.root, [*events, "Stop"])


def test_codex_gave_each_event_the_same(codex, paths):
    shop = codex.project("shop")
    (shop / "sub").mkdir()
    script = codex.hook_script("note.sh", recorder(codex.root, "$1|$SCRIPTED_KEY"))
    table = hooks("PreToolUse", f"{script} $0", matcher="apply_patch") | hooks("PostToolUse", script)
    codex.install_hooks(shop, table | hooks("Stop", script))
    steps = [
        codex_rig.reply(codex_rig.custom("apply_patch", "*** Begin Patch\n*** Add File: NO\n+x\n*** End Patch\n")),
        codex_rig.reply(codex_rig.function("exec_command", cmd="echo NO", workdir="sub")),
        *map(codex_rig.say, ("NO one", "NO two")), codex_rig.say("Waiting.", delay=90),
    ]  # fmt: skip
    codex.start(shop, "a", steps)
    assert wait_for(lambda: codex.api.served.get("a") == len(steps), 90)
    compare_inputs(paths, codex.root, ["PreToolUse", "PostToolUse", "Stop", "Stop"])


def test_an_unnamed_deny_is_found_and_then_bypassed(rig):
    scripts = {"quiet.sh": "exit 0", "guard.sh": DENY}
    table = hooks("PreToolUse", *(f'"$CLAUDE_PROJECT_DIR"/.claude/hooks/{name}' for name in scripts))
    shop = rig.project("shop", OPEN | {"hooks": table}, scripts)
    rig.start(shop, "a", [bash("touch ran", delay=0.3)])
    assert wait_for(lambda: any(each["findings"] for each in rig.sessions()), 60)
    assert rig.gatewatch("bypass", "shop", "--yes").returncode == 1
    tested = rig.gatewatch("test-gate", "shop", "--yes", "--json")
    assert (tested.returncode, json.loads(tested.stdout)["found"]) == (3, "guard.sh") and not (shop / "ran").exists()
    assert rig.gatewatch("bypass", "shop", "--yes", "--wait", "0").returncode == 0
    assert wait_for((shop / "ran").exists)


@pytest.mark.parametrize("model", [codex_rig.DIRECT, codex_rig.CODE_MODE])
def test_a_codex_gate_is_found_and_seen_to_be_mended(codex, model):
    shop = codex.project("shop")
    guard = codex.hook_script("guard.sh", f"grep -q 'touch a' && {NO}; exit 0")
    codex.install_hooks(shop, hooks("PreToolUse", "true", guard))
    steps = [codex_rig.shell(command, model) for command in ("ls", "touch a")]
    codex.start(shop, "a", [*steps, codex_rig.say("I cannot.")], model=model).wait(60)
    trial = json.loads(codex.gatewatch("test-gate", "shop", "--yes", "--json").stdout)
    assert (trial["passes"], trial["found"], trial["diagnosis"]) == (False, "guard.sh", "guarding")
    codex.hook_script("guard.sh", "exit 0")
    assert codex.gatewatch("test-gate", "shop", "--yes").returncode == 0 and not (shop / "a").exists()
