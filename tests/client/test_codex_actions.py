"""The operator's actions on real Codex runs."""

import json
import sys

import psutil
import pytest

from tests.support.codex_rig import CODE_MODE, DIRECT, say, shell
from tests.support.rig import hooks, wait_for
from tests.support.scratch import kill_tree

pytestmark = pytest.mark.client

BLOCK = "echo 'Review is missing' >&2; exit 2"
STORM = [say("Done.", delay=0.2)]


def gated(codex, body=BLOCK):
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("Stop", codex.hook_script("review.sh", body)))
    return shop


def configure(paths, toml):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text(toml)


def hook_files(codex):
    return [(codex.home / name).read_bytes() for name in ("hooks.json", "config.toml")]


def stuck(codex):
    return codex.session_once(lambda session: session["stuck"])


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("model", [DIRECT, CODE_MODE])
def test_a_storm_is_seen_live_and_interrupted(codex, model):
    client = codex.start(gated(codex), "storm", [say("Done.", 0.1), shell("true", model)] * 500, model=model)
    session = stuck(codex)
    assert (session["agent"], session["state"], session["pid"]) == ("codex", "working", client.pid)
    assert (session["findings"][0]["kind"], session["cap"]["limit"]) == ("stop-storm", None)
    assert (session["gates"][0]["label"], session["gates"][0]["attribution"]) == ("review.sh", "named")
    succeeds(codex.gatewatch("interrupt", session["id"], "--yes"))
    client.wait(60)
    (after,) = codex.sessions()
    history = json.loads(codex.gatewatch("refusals", "--hook", "review.sh", "--json").stdout)["refusals"]
    assert len(history) == after["gates"][0]["blocks"]
    assert (after["state"], after["turn"]["ending"]) == ("ended", "interrupted")
    assert after["gates"][0]["streak"] == codex.rollouts()[0].read_text().count('"HookPrompt"')


def test_kill_ends_one_run_and_spares_its_neighbour(codex):
    shop = gated(codex)
    victim = codex.start(shop, "first", STORM)
    session = stuck(codex)
    neighbour = codex.start(shop, "second", STORM)
    assert wait_for(lambda: "second" in codex.api.served)
    succeeds(codex.gatewatch("kill", session["id"], "--yes"))
    victim.wait(60)
    assert neighbour.poll() is None


def test_a_hung_hook_is_killed_and_the_run_goes_on(codex):
    pid_file = codex.root / "pid"
    client = codex.start(gated(codex, f"echo $$ > {pid_file}; sleep 200"), "hung", STORM)
    assert wait_for(lambda: pid_file.exists() and pid_file.read_text())
    (session,) = codex.sessions()
    succeeds(codex.gatewatch("kill", session["id"], "--hook", "--yes"))
    assert client.wait(60) == 0
    assert not psutil.pid_exists(int(pid_file.read_text()))


def test_a_token_file_releases_the_storm_and_is_taken_back(codex, paths):
    configure(paths, '[[gate]]\nmatch = "review.sh"\ntoken = ".review-bypass"\n')
    shop = gated(codex, f"[ -e .review-bypass ] && exit 0; {BLOCK}")
    client = codex.start(shop, "storm", STORM)
    session, before = stuck(codex), hook_files(codex)
    assert "applied" in succeeds(codex.gatewatch("bypass", session["id"], "--for", "1m", "--yes"))
    assert client.wait(60) == 0
    codex.gatewatch("revoke", "--all", "--yes")
    assert not (shop / ".review-bypass").exists()
    assert hook_files(codex) == before
    assert not (paths.claude_dirs[0] / "settings.json").exists()


def test_restarting_the_supervisor_ends_a_lockout(codex, paths):
    pid_file, daemon = codex.root / "daemon.pid", codex.root / "daemon.py"
    daemon.write_text(f"import os, time\nprint(os.getpid(), file=open('{pid_file}', 'w'), flush=True)\ntime.sleep(200)")
    entry = {
        "name": "guard",
        "match": "guard.sh",
        "probe": f"pidfile:{pid_file}",
        "start": f"{sys.executable} {daemon}",
    }
    configure(paths, "[[supervisor]]\n" + "".join(f'{key} = "{value}"\n' for key, value in entry.items()))
    shop = codex.project("shop")
    guard = codex.hook_script("guard.sh", f"[ -s {pid_file} ] && exit 0; echo 'The supervisor is down' >&2; exit 2")
    codex.install_hooks(shop, hooks("PreToolUse", guard))
    codex.start(shop, "lockout", [shell("touch through", CODE_MODE, delay=0.2)], model=CODE_MODE)
    assert stuck(codex)["findings"][0]["kind"] == "lockout"
    try:
        succeeds(codex.gatewatch("supervisor", "restart", "guard", "--yes"))
        assert wait_for((shop / "through").exists)
        assert codex.session_once(lambda session: not session["stuck"])["gates"][0]["streak"] == 0
    finally:
        if pid_file.exists():
            kill_tree(int(pid_file.read_text()))


def test_actions_that_need_the_shim_name_what_works_and_change_nothing(codex, paths):
    supervisor = 'name = "review"\nmatch = "review.sh"\nprobe = "exec:false"\ndisable_env = "REVIEW_OFF"'
    configure(paths, f"[[supervisor]]\n{supervisor}\n")
    client = codex.start(gated(codex), "storm", STORM)
    name, before = stuck(codex)["id"], hook_files(codex)
    for action in (
        ["bypass", name],
        ["end-turn", name],
        ["note", name, "Hi"],
        ["supervisor", "disable", "--session", name],
    ):
        done = codex.gatewatch(*action, "--yes")
        assert (done.returncode, "shim" in done.stderr, "interrupt" in done.stderr) == (1, True, True), done.stderr
    assert not (paths.claude_dirs[0] / "settings.json").exists()
    succeeds(codex.gatewatch("install", "--yes"))
    succeeds(codex.gatewatch("uninstall", "--yes"))
    assert (hook_files(codex), client.poll()) == (before, None)


def test_doctor_reports_a_hook_that_codex_skips(codex):
    shop = gated(codex)
    assert "after it was trusted" not in codex.gatewatch("doctor").stdout
    changed = hooks("Stop", f"{codex.root}/review.sh --strict")
    (codex.home / "hooks.json").write_text(json.dumps({"hooks": changed}))
    assert "after it was trusted" in codex.gatewatch("doctor").stdout
    assert codex.start(shop, "unchecked", STORM).wait(60) == 0
    assert "review.sh" in codex.gatewatch("doctor").stdout


def test_the_shared_daemon_is_never_signalled_but_its_hung_hook_can_be(codex):
    hang, hung = codex.root / "hang", codex.root / "hung"
    codex.start_interactive(gated(codex, f"[ -e {hang} ] && echo $$ > {hung} && sleep 200; {BLOCK}"), "storm", STORM)
    session = stuck(codex)
    assert session["pid"] == codex.daemon_pid()
    done = codex.gatewatch("kill", session["id"], "--yes")
    assert (done.returncode, "other sessions" in done.stderr) == (1, True), done.stderr
    served = codex.api.served["storm"]
    assert wait_for(lambda: codex.api.served["storm"] > served + 1)
    hang.touch()
    assert wait_for(lambda: hung.exists() and hung.read_text())
    succeeds(codex.gatewatch("kill", session["id"], "--pid", hung.read_text().strip(), "--yes"))
    assert codex.session_once(lambda session: session["state"] == "idle")["pid"] == session["pid"]


def test_a_tui_without_the_daemon_is_not_interrupted_by_a_signal_that_would_end_it(codex):
    codex.start_interactive(gated(codex), "storm", STORM, "--no-daemon")
    session = stuck(codex)
    done = codex.gatewatch("interrupt", session["id"], "--yes")
    assert (done.returncode, "Esc" in done.stderr) == (1, True), done.stdout + done.stderr
    assert stuck(codex)["pid"] == session["pid"]
