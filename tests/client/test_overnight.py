"""`watch` beside the real client."""

import json
import os
import signal
import sys

import pytest

from tests.support.overnight import configure, watchers, webhook
from tests.support.rig import bash, hooks, say, wait_for

__all__ = ["watchers", "webhook"]
pytestmark = pytest.mark.client
HOOKS = '"$CLAUDE_PROJECT_DIR"/.claude/hooks'
ALLOW = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
STORM = [say("Done.", delay=0.3), bash("true")] * 200
DAEMON = """
import os, socket, sys
server = socket.socket(socket.AF_UNIX)
if os.path.exists(sys.argv[1] + ".crash"):
    sys.exit("bad config")
if os.path.exists(sys.argv[1]):
    os.unlink(sys.argv[1])
server.bind(sys.argv[1])
server.listen()
open(sys.argv[1] + ".pid", "w").write(str(os.getpid()))
server.settimeout(60)
while True:
    server.accept()[0].close()
"""


def gate(name):
    return f"[ -e ok ] && exit 0; echo x >> {name}.count; echo 'Review is missing' >&2; exit 2"


def blocks(project, name="review"):
    count = project / f"{name}.count"
    return len(count.read_text().split()) if count.exists() else 0


def prepare(rig, paths, webhook, config, *names):
    configure(paths, f'[alerts]\nurls = ["{webhook.url}"]\n{config}')
    settings = ALLOW | {"hooks": hooks("Stop", *(f"{HOOKS}/{name}.sh" for name in names))}
    project = rig.project("shop", settings, {f"{name}.sh": gate(name) for name in names})
    done = rig.gatewatch("install", "--yes")
    assert done.returncode == 0, done.stderr
    return project


def test_an_uncapped_storm_alerts_once_and_a_policy_ends_it(rig, paths, webhook, watchers):
    policy = '[[policy]]\nfinding = "stop-storm"\nstreak = 12\naction = "end-turn"'
    shop = prepare(rig, paths, webhook, policy, "review")
    both = [watchers(env=rig.env), watchers(env=rig.env)]
    rig.start(shop, "storm", STORM).wait(150)
    assert 12 <= blocks(shop) <= 17
    assert wait_for(lambda: webhook.alerts)
    for watch in both:
        watch.stop()
    watchers(env=rig.env).stop()
    (alert,) = webhook.alerts
    (session,) = rig.sessions()
    for part in (session["id"], "review.sh", "Review is missing", "Fix: gatewatch "):
        assert part in alert["message"]
    report = json.loads(rig.gatewatch("report", "--json").stdout)
    (action,) = [each for each in report["interventions"] if each["action"] == "end-turn"]
    assert (action["actor"], action["result"]) == ("policy end-turn on stop-storm at 12", "applied")
    assert [turn["cause"] for turn in report["unchecked"]] == ["operator"]
    assert report["gates"][0]["refusals"] == blocks(shop)


def test_cleared_follows_a_real_pass(rig, paths, webhook, watchers):
    shop = prepare(rig, paths, webhook, "streak = 4", "review")
    watchers(env=rig.env)
    rig.start(shop, "storm", STORM)
    assert wait_for(lambda: webhook.alerts, 90)
    (shop / "ok").touch()
    assert wait_for(lambda: len(webhook.alerts) == 2, 60)
    assert webhook.titles()[1].startswith("Cleared: review.sh passed")


def test_a_bypass_policy_opens_only_its_gate_and_clears_nothing(rig, paths, webhook, watchers):
    policy = (
        'streak = 3\n[[policy]]\nfinding = "stop-storm"\nstreak = 5\naction = "bypass"\ngate = "review.sh"\nfor = "5m"'
    )
    shop = prepare(rig, paths, webhook, policy, "review", "security-review")
    watch = watchers(env=rig.env)
    client = rig.start(shop, "storm", STORM)
    assert wait_for(lambda: blocks(shop, "security-review") >= blocks(shop) + 3, 90), watch.log.read_text()
    assert client.poll() is None
    (shop / "ok").touch()
    client.wait(60)
    watch.sees("gone", "stop-storm")
    watch.stop()
    assert [event["result"] for event in watch.events("policy")] == ["done"]
    assert not any("Cleared" in title for title in webhook.titles())


def test_a_note_policy_reaches_the_model(rig, paths, webhook, watchers):
    policy = '[[policy]]\nfinding = "stop-storm"\naction = "note"\ntext = "Run make review first."'
    shop = prepare(rig, paths, webhook, policy, "review")
    watchers(env=rig.env)
    rig.start(shop, "storm", STORM)
    assert wait_for(lambda: "Run make review first." in json.dumps(rig.api.requests[-1:]), 90)


def test_a_death_alerts(rig, paths, webhook, watchers):
    shop = prepare(rig, paths, webhook, "", "review")
    watchers(env=rig.env)
    client = rig.start(shop, "slow", [bash("true"), say("Done.", delay=60)])
    assert wait_for(lambda: any("tool_result" in path.read_text() for path in rig.transcripts(shop)), 60)
    client.kill()
    client.wait()
    assert wait_for(lambda: webhook.alerts, 60)
    assert "vanished" in webhook.alerts[0]["message"]
    assert "gatewatch resume" in webhook.alerts[0]["message"]


def test_a_killed_supervisor_is_restarted_and_a_crashing_one_given_up(rig, paths, scratch, webhook, watchers):
    sock, pidfile = scratch / "s.sock", scratch / "s.sock.pid"
    (scratch / "daemon.py").write_text(DAEMON)
    configure(
        paths,
        f"""
        [alerts]
        urls = ["{webhook.url}"]
        [[supervisor]]
        name = "warden"
        match = "supervisor.sh"
        probe = "unix:{sock}"
        start = "{sys.executable} {scratch}/daemon.py {sock}"
        interval = 0.2
        [[policy]]
        finding = "supervisor-down"
        action = "restart"
        backoff = "1s"
        """,
    )
    ask = f"{sys.executable} -S -c \"import socket; socket.socket(1).connect('{sock}')\" 2>/dev/null"
    script = f"{ask} || {{ echo 'The supervisor does not answer' >&2; exit 2; }}"
    shop = rig.project(
        "shop", ALLOW | {"hooks": hooks("PreToolUse", f"{HOOKS}/supervisor.sh")}, {"supervisor.sh": script}
    )
    watch = watchers(env=rig.env)
    try:
        watch.sees("policy", "done")
        rig.start(shop, "work", [bash("echo x >> work.count", delay=0.3)])
        assert wait_for(lambda: blocks(shop, "work"), 60)
        os.kill(int(pidfile.read_text()), signal.SIGKILL)
        watch.sees("policy", "done", 2)
        before = blocks(shop, "work")
        assert wait_for(lambda: blocks(shop, "work") > before)
        (scratch / "s.sock.crash").touch()
    finally:
        os.kill(int(pidfile.read_text()), signal.SIGKILL)
    assert wait_for(lambda: any("gave up on warden" in title for title in webhook.titles()), 90), watch.log.read_text()
    watch.stop()
    assert [event["result"] for event in watch.events("policy")] == ["done", "done", "failed", "failed", "gave up"]
