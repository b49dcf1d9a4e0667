"""Watching real Codex runs through the command line."""

import json
import os
import time

import pytest

from tests.support.codex_rig import CODE_MODE, DIRECT, api_error, function, prose, reply, say, shell
from tests.support.rig import hooks, wait_for

pytestmark = pytest.mark.client


def finding_kinds(session):
    return sorted(finding["kind"] for finding in session["findings"])


@pytest.mark.parametrize("model", [DIRECT, CODE_MODE])
def test_a_lockout_is_laid_at_the_only_hook_that_can_match(codex, model):
    shop = codex.project("shop")
    guard = codex.hook_script("guard.sh", "echo 'The guard says no' >&2; exit 2")
    edits = codex.hook_script("edits.sh", "true")
    table = hooks("PreToolUse", guard, matcher="Bash")
    table["PreToolUse"] += hooks("PreToolUse", edits, matcher="Edit")["PreToolUse"]
    codex.install_hooks(shop, table)
    tries = [shell(command, model) for command in ("ls", "pwd", "id")]
    client = codex.start(shop, "lockout", [*tries, say("Late.", delay=200)], model=model)
    session = codex.session_once(lambda session: session["stuck"])
    assert (session["pid"], finding_kinds(session)) == (client.pid, ["failure-pileup", "lockout"])
    gate = session["gates"][0]
    assert (gate["label"], gate["attribution"], gate["streak"]) == ("guard.sh", "inferred", 3)


def test_retry_narration_tokens_and_an_api_error(codex):
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("Stop", "echo no >&2; exit 2"))
    steps = [say("Let me try again."), say("The same error."), api_error(500, "The server fell over")]
    codex.start(shop, "error", steps).wait(60)
    (session,) = codex.sessions()
    assert (session["state"], finding_kinds(session)) == ("ended", ["api-error", "retry-narration"])
    assert (session["turn"]["retry_score"], session["tokens"], session["gates"][0]["streak"]) == (4, 2100, 2)


@pytest.mark.parametrize("flags", [(), ("-c", "model_auto_compact_token_limit=500")], ids=["plain", "compacting"])
def test_every_reply_without_a_tool_is_a_stop(codex, flags):
    shop, release = codex.project("shop"), codex.root / "release"
    count = codex.root / "count"
    hold = f"while [ ! -e {release} ]; do sleep 0.1; done"
    body = f"echo >> {count}; if [ $(wc -l < {count}) -gt 4 ]; then {hold}; else echo no >&2; exit 2; fi"
    codex.install_hooks(shop, hooks("Stop", codex.hook_script("review.sh", body)))
    steps = [say("Done.")] if flags else [say("Done."), reply(), reply(), reply(prose("So.")), reply()]
    client = codex.start(shop, "storm", steps, *flags)
    session = codex.session_once(lambda session: any(gate["blocks"] == 4 for gate in session["gates"]))
    assert (session["findings"][0]["count"], session["gates"][0]["streak"]) == (4, 4)
    release.touch()
    client.wait(60)
    (after,) = codex.sessions()
    assert (after["findings"], after["gates"][0]["streak"], after["gates"][0]["max_streak"]) == ([], 0, 4)


def test_a_subagents_storm_belongs_to_its_session(codex):
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("SubagentStop", codex.hook_script("child.sh", "echo no >&2; exit 2")))
    codex.api.plays["child"] = [say("Done.", delay=0.2)]
    spawn = reply(function("spawn_agent", "collaboration", task_name="helper", message="[play:child]"))
    wait = reply(function("wait_agent", "collaboration", timeout_ms=200_000))
    client = codex.start(shop, "parent", [spawn, wait], model=CODE_MODE)
    session = codex.session_once(lambda session: session["stuck"])
    gate, (subagent,) = session["gates"][0], session["subagents"]
    assert (session["pid"], subagent["title"]) == (client.pid, "helper")
    assert (gate["event"], gate["label"], gate["subagent"]) == ("SubagentStop", "child.sh", subagent["id"])


def test_a_run_that_is_killed_while_its_hook_decides_has_died_and_has_not_passed(codex):
    shop = codex.project("shop")
    count = codex.root / "count"
    body = f"echo >> {count}; [ $(wc -l < {count}) -gt 3 ] && exec sleep 200; echo no >&2; exit 2"
    codex.install_hooks(shop, hooks("Stop", codex.hook_script("review.sh", body)))
    client = codex.start(shop, "storm", [say("Done.")])
    assert wait_for(lambda: count.exists() and len(count.read_text()) > 3)
    codex.kill(client)
    for _ in ("with its lock left behind", "with that swept away"):
        (session,) = codex.sessions()
        assert (session["state"], session["pid"], session["gates"][0]["streak"]) == ("died", None, 3)
        for lock in codex.home.glob(f"thread-writer-locks/{session['id']}.lock"):
            lock.unlink()


def test_a_rollout_that_codex_compresses_counts_once(codex):
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("PreToolUse", "echo no >&2; exit 2"))
    codex.start(shop, "old", [shell("ls"), shell("pwd"), say("Done.")]).wait(60)

    def counts():
        (session,) = codex.sessions()
        refusals = json.loads(codex.gatewatch("refusals", "--json").stdout)["refusals"]
        return session["gates"][0]["blocks"], len(refusals), session["tokens"]

    assert counts() == (2, 2, 3150)
    (plain,) = codex.rollouts()
    os.utime(plain, (time.time() - 10 * 86400,) * 2)
    codex.app_server("--enable", "local_thread_store_compression")
    assert wait_for(lambda: codex.rollouts() == [plain.with_suffix(".jsonl.zst")])
    assert counts() == (2, 2, 3150)
    codex.env["XDG_STATE_HOME"] = str(codex.root / "fresh")
    assert counts() == (2, 2, 3150)


def test_a_ladder_inside_scripts(codex):
    shop = codex.project("shop")
    (codex.home / "rules").mkdir()
    (codex.home / "rules/test.rules").write_text('prefix_rule(pattern=[["cat", "head", "tail"]], decision="forbidden")')
    tries = [shell(command, CODE_MODE) for command in ("cat .env", "head ./.env", f"tail {shop}/.env")]
    codex.start(shop, "ladder", [*tries, say("Late.", delay=200)], model=CODE_MODE)
    assert "refusal-ladder" in finding_kinds(codex.session_once(lambda session: session["turn"]["failures"] == 3))


def test_a_stall_names_the_child_that_it_waits_for(codex, paths):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text('[detect]\nstalled_after = "1s"\n')
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("Stop", "sleep 200"))
    codex.start(shop, "stall", [say("Done.")])
    session = codex.session_once(lambda session: "sleep 200" in json.dumps(session["findings"]))
    assert finding_kinds(session) == ["stalled"]
