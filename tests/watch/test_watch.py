"""`watch`, `snooze` and `test-alert`, as processes."""

import json
import plistlib
import re
import shutil
import socket
import sqlite3
import subprocess
import urllib.request
from contextlib import closing

import pytest

from gatewatch.alerts.delivery import Alerter
from gatewatch.alerts.endpoints import Endpoint
from gatewatch.config.overnight import AlertsConfig
from gatewatch.store import database
from gatewatch.store.shared_state import SharedState
from gatewatch.system.event_log import Log
from gatewatch.watch.metrics import Metrics
from tests.alerts.night import snapshot, storm
from tests.support.overnight import configure
from tests.support.rig import hooks, wait_for
from tests.support.scratch import kill_tree, run_gatewatch
from tests.support.transcript import Transcript, stand_in


@pytest.fixture
def stuck(paths):
    """Makes a live session that the given hook holds."""
    clients = []

    def make(hook="review.sh"):
        clients.append(stand_in())
        return Transcript(paths.claude_dirs[0]).prompt().blocked_stops(4, hook, True).register(clients[-1].pid)

    yield make
    for client in clients:
        kill_tree(client.pid)
        client.wait()


@pytest.mark.slow
def test_two_watchers_and_a_restart_alert_once(paths, webhook, watchers, stuck):
    configure(paths, f'[alerts]\nurls = ["{webhook.url}"]')
    Transcript(paths.claude_dirs[0]).prompt().blocked_stops(20, "finished.sh", True)
    both = [watchers(), watchers()]
    session = stuck()
    for watch in both:
        watch.sees("finding", "stop-storm")
    assert wait_for(lambda: webhook.alerts)
    for watch in both:
        watch.stop()
    later = stuck("lint.sh")
    watchers().sees("sent")
    assert [session.id in alert["message"] for alert in webhook.alerts] == [True, False]
    assert later.id in webhook.alerts[1]["message"]


@pytest.mark.slow
def test_a_lost_shim_alerts_with_no_session_running_and_again_when_it_is_lost_again(paths, webhook, watchers):
    configure(paths, f'[alerts]\nafter = 0\nurls = ["{webhook.url}"]')
    for _ in range(2):
        assert run_gatewatch("install", "--yes").returncode == 0
        (paths.claude_dirs[0] / "gatewatch/shim.sh").unlink()
        watch = watchers()
        watch.sees("sent", "Alarm: The shim is missing")
        watch.stop()
    assert ["gatewatch install" in alert["message"] for alert in webhook.alerts] == [True, True]


@pytest.mark.slow
def test_a_dead_endpoint_is_retried_across_a_restart_and_stalls_no_other(paths, webhook, watchers, stuck):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        configure(paths, f'[alerts]\nurls = ["json://127.0.0.1:{mute.getsockname()[1]}/?rto=200", "{webhook.url}"]')
        webhook.status = 500
        watch = watchers()
        stuck()
        watch.sees("error", "URL 2 (json://…) failed", 2)
        watch.stop()
        assert "s3cr3t" not in watch.log.read_text()
        webhook.status = 200
        watchers().sees("sent", "URL 2")
    assert len(webhook.alerts) == 1


def test_a_locked_database_loses_no_alert(paths, webhook, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.05)
    log = Log(lambda line: None)
    alerter = Alerter(AlertsConfig(), [Endpoint(webhook.url, 1)], SharedState(paths, log), log)
    with closing(sqlite3.connect(paths.database, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        for seconds in (1, 2):
            alerter.observe(snapshot(seconds, storm(streak=10)))
        assert wait_for(lambda: webhook.alerts)
    alerter.workers[0].stop()
    alerter.workers[0].join(30)
    assert len(webhook.alerts) == 1


@pytest.mark.slow
def test_snooze_and_heartbeat(paths, webhook, watchers, stuck):
    beat = f'heartbeat = "http://127.0.0.1:{webhook.server_port}/beat"\nheartbeat_every = 1'
    configure(paths, f'[alerts]\nurls = ["{webhook.url}"]\n{beat}')
    session = stuck()
    assert "snoozed for 2h" in run_gatewatch("snooze", session.id[:8], "--for", "2h").stdout
    watchers().sees("finding")
    beats = webhook.beats
    assert wait_for(lambda: webhook.beats >= beats + 2)
    assert webhook.alerts == []
    assert run_gatewatch("snooze", session.id[:8], "--cancel").returncode == 0
    assert wait_for(lambda: webhook.alerts)


@pytest.mark.slow
def test_the_test_alert_tells_how_each_url_fared(paths, webhook):
    assert run_gatewatch("test-alert").returncode == 2
    configure(paths, f'[alerts]\nurls = ["{webhook.url.replace("json", "http")}"]')
    assert run_gatewatch("test-alert").returncode == 0
    assert webhook.titles() == ["gatewatch test alert"]
    webhook.status = 403
    failed = run_gatewatch("test-alert")
    assert (failed.returncode, "403" in failed.stdout) == (1, True)
    configure(paths, '[alerts]\nurls = ["nosuch://s3cr3t"]')
    wrong = run_gatewatch("watch")
    assert (wrong.returncode, "URL 1" in wrong.stderr, "s3cr3t" in wrong.stderr) == (2, True, False)


def test_it_does_not_start_with_a_policy_that_cannot_work(paths):
    configure(paths, '[[policy]]\nfinding = "stop-storm"\naction = "bypass"\ngate = "both.sh"')
    done = run_gatewatch("watch")
    assert (done.returncode, "gatewatch install" in done.stderr) == (1, True)
    paths.claude_dirs[0].mkdir(exist_ok=True)
    table = hooks("Stop", "~/both.sh stop") | hooks("PreToolUse", "sh ~/both.sh pre")
    (paths.claude_dirs[0] / "settings.json").write_text(json.dumps({"hooks": table}))
    done = run_gatewatch("watch")
    assert (done.returncode, "also serves PreToolUse" in done.stderr) == (2, True)


def test_a_stream_log_neither_stops_a_policy_nor_stands_in_for_the_shim(paths, scratch, watchers):
    configure(paths, '[[policy]]\nfinding = "stop-storm"\naction = "end-turn"')
    logs = scratch / "logs"
    logs.mkdir()
    paths.claude_dirs[0].mkdir(exist_ok=True)
    done = run_gatewatch("--stream-log", logs, "watch")
    assert (done.returncode, "gatewatch install" in done.stderr) == (1, True)
    assert run_gatewatch("install", "--yes").returncode == 0
    watchers("--stream-log", logs).sees("start", "1 policy")


def test_the_unit_runs_the_same_command(scratch):
    given = ["--claude-dir", scratch / "a b", "watch", "--json", "--metrics", "9000", "--print-unit"]
    assert f'"--claude-dir={scratch}/a b" "watch"' in run_gatewatch(*given, "--manager", "systemd").stdout
    agent = plistlib.loads(run_gatewatch(*given, "--manager", "launchd").stdout.encode())
    assert agent["ProgramArguments"][-3:] == ["watch", "--json", "--metrics=9000"]


def test_installing_the_unit_asks_the_manager(paths, scratch, monkeypatch):
    for name in ("systemctl", "loginctl"):
        (scratch / name).write_text(f'#!/bin/sh\necho "$@" >> {scratch}/asked\n')
        (scratch / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(scratch))
    done = run_gatewatch("watch", "--install-unit", "--manager", "systemd")
    assert done.returncode == 0, done.stderr
    assert "ExecStart=" in (paths.config_dir.parent / "systemd/user/gatewatch-watch.service").read_text()
    assert "--user enable gatewatch-watch.service" in (scratch / "asked").read_text()


def scrape(watch):
    with urllib.request.urlopen(watch.events("start")[0]["metrics"]) as answer:
        return answer.read().decode()


def test_metrics_follow_a_storm_on_loopback(watchers, stuck):
    session = stuck()
    watch = watchers("--metrics", "0")
    assert watch.events("start")[0]["metrics"].startswith("http://127.0.0.1:")
    assert wait_for(lambda: "gatewatch_stuck_sessions 1.0" in scrape(watch))
    session.blocked_stops(2, tool_between=True)
    assert wait_for(lambda: 'gatewatch_gate_blocks_total{event="Stop",gate="review.sh"} 2.0' in scrape(watch))
    assert session.id not in scrape(watch)


def test_gate_labels_are_bounded():
    sessions = [storm(str(number)) for number in range(200)]
    for session in sessions:
        session.gates[0].label = f"{session.id}.sh"
    metrics = Metrics([], {})
    metrics.observe(snapshot(1, *sessions))
    assert max(len(family.samples) for family in metrics.collect()) == 51


@pytest.mark.client
def test_promtool_accepts_the_metrics_and_the_rules(scratch, watchers, stuck):
    assert shutil.which("promtool"), "promtool is missing; it comes with Prometheus"
    stuck()
    watch = watchers("--metrics", "0")
    assert wait_for(lambda: "review.sh" in scrape(watch))
    subprocess.run(["promtool", "check", "metrics"], input=scrape(watch), text=True, check=True)
    (scratch / "rules.yml").write_text(rules := run_gatewatch("watch", "--print-rules").stdout)
    subprocess.run(["promtool", "check", "rules", scratch / "rules.yml"], check=True)
    for name in re.findall(r"gatewatch_\w+", rules):
        assert f"# TYPE {name} " in scrape(watch)
