"""The hooks in force. `tests/client/test_copilot.py` compares their order with the real client's."""

import json
import time

import pytest

from gatewatch.collectors.copilot import inventory
from gatewatch.collectors.copilot.launch import Launch, read_launch
from gatewatch.collectors.wrapping import wrapped, wrapper_path
from gatewatch.detect.attribution import may_run
from tests.support.scratch import run_gatewatch

STOP = {"hooks": {"agentStop": [{"bash": "./gate.sh"}]}}
TRUSTING = Launch(trusts_folder=True)


@pytest.fixture
def put(scratch):
    def write(name, content):
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(content if isinstance(content, str) else json.dumps(content))

    return write


@pytest.fixture
def read(scratch, monkeypatch):
    monkeypatch.setattr(inventory, "_RECHECK_SECONDS", 0)
    reader = inventory.Inventory(f"{scratch}/home/.copilot", f"{scratch}/etc")
    return lambda launch=TRUSTING, loaded=0.0: reader.setup(f"{scratch}/shop", launch, loaded)


@pytest.mark.parametrize(
    ("event", "matcher", "tools"),
    [
        ("preToolUse", "bash|create", ["Bash", "Write"]),
        ("preToolUse", "ba.*|git.*", ["Bash", "github-search"]),
        ("preToolUse", "ash.?", []),
        ("preToolUse", "Bash", []),
        ("PreToolUse", "Bash|view", ["Bash", "Read"]),
        ("PreToolUse", "(Read|Write)", ["Read", "Write"]),
    ],
)
def test_a_matcher_fits_the_names_that_are_shown(put, read, event, matcher, tools):
    put("shop/.github/hooks/a.json", {"hooks": {event: [{"bash": "true", "matcher": matcher}]}})
    (hook,) = read().hooks
    assert [t for t in ("Bash", "Read", "Write", "github-search") if may_run(hook, t) and not hook.skipped] == tools
    assert (hook.event, hook.written_event, hook.fails_shut) == ("PreToolUse", event, True)


def test_a_wrapped_hook_goes_by_its_own_command(put, read, paths):
    line = wrapped("./gate.sh", wrapper_path(paths.data_dir, "copilot-cli"), paths.home)
    put("home/.copilot/hooks/a.json", {"hooks": {"agentStop": [{"bash": line}]}})
    (hook,) = read().hooks
    assert (hook.command, hook.resolved, bool(hook.wrapper)) == ("./gate.sh", "./gate.sh", True)


def test_a_folder_may_have_been_trusted_once_so_nothing_is_inferred_without_its_process(put, read, scratch):
    put("shop/.github/hooks/a.json", STOP)

    def live(*flags, **env):
        setup = read(read_launch(["copilot", *flags], env, "/"), time.time() + 1)
        return bool(setup.hooks[0].skipped), bool(setup.unseen)

    assert [live("-p", "Go"), live(), live("-p", "Go", COPILOT_ALLOW_ALL="true")] == [(1, 0), (0, 0), (0, 0)]
    assert read(Launch()).unseen
    put("home/.copilot/config.json", f'// Managed\n{{"trustedFolders": ["{scratch}"]}}')
    assert not (read(Launch()).unseen or read(Launch()).hooks[0].skipped)


def test_a_live_session_keeps_the_hooks_that_it_loaded(put, read):
    put("shop/.github/hooks/a.json", STOP)
    loaded = time.time() + 1
    before = read(loaded=loaded)
    put("shop/.github/hooks/a.json", {})
    assert (len(before.hooks), read(loaded=loaded), read().hooks) == (1, before, ())
    assert "as it was when the session loaded it" in read(loaded=loaded - 60).unseen[0]


def test_the_projects_switch_spares_only_the_policy(put, read):
    for name in ("etc/policy.d/a.json", "home/.copilot/hooks/a.json", "home/.copilot/settings.json"):
        put(name, STOP | {"disableAllHooks": name.endswith("settings.json")})
    assert [(hook.scope, not hook.skipped) for hook in read().hooks] == [("managed", 1), ("user", 1), ("user", 0)]
    put("shop/.claude/settings.json", {"disableAllHooks": True})
    assert [hook.scope for hook in read().hooks if not hook.skipped] == ["managed"]


def test_an_extension_or_a_host_may_have_hooks_that_no_file_shows(put, read):
    assert (read().unseen, len(read(Launch(serves=True)).unseen)) == ((), 1)
    put("shop/.github/extensions/guard/extension.mjs", "")
    assert "extensions" in read().unseen[0]


@pytest.mark.parametrize("text", ["", "[]", '{"hooks": 3}', '{"hooks": {"agentStop": {}}}', "[" * 9999])
@pytest.mark.parametrize("name", ["shop/.github/hooks/a.json", "home/.copilot/settings.json"])
def test_a_file_that_the_client_drops_is_reported(put, read, name, text):
    put(name, text)
    assert read().hooks == ()
    assert [name in problem for problem in read().problems] == [True]


def test_doctor_warns_of_a_stop_hook_that_exits_2_only_where_copilot_is_used(put, scratch, monkeypatch):
    entries = [{"type": "command", "command": f"sh {name}.sh"} for name in ("status", "json")]
    put("shop/.claude/settings.json", {"hooks": {"Stop": [{"hooks": entries}]}})
    put("shop/status.sh", "make test >&2 || exit 2")
    put("shop/json.sh", """echo '{"decision": "block", "reason": "No"}'; exit 2""")
    monkeypatch.chdir(scratch / "shop")

    def said():
        checks = json.loads(run_gatewatch("doctor", "--json").stdout)["checks"]
        return [check["text"] for check in checks if "Copilot" in check["text"]]

    put("home/.copilot/config.json", {})
    assert said() == []
    put("home/.copilot/config.json", {"trustedFolders": [f"{scratch}/shop"]})
    (warning,) = said()
    assert "status.sh" in warning and "does not enforce under Copilot CLI" in warning
