"""`watch` with other hosts."""

import urllib.request

import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest

from gatewatch.config.hosts import HostConfig
from gatewatch.hosts.fleet.merge import Merger
from gatewatch.model.snapshot import Notice
from gatewatch.model.supervisors import Supervisor
from gatewatch.watch.change_log import ChangeLog
from gatewatch.watch.metrics import Metrics
from gatewatch.watch.service_warnings import service_warnings
from tests.alerts.night import START, after, snapshot, storm
from tests.support.fleets import CONNECTING, DOWN, seen
from tests.support.machines import add_to_config, host_block
from tests.support.overnight import configure
from tests.support.rig import wait_for
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript

END_STORMS = '[[policy]]\nfinding = "stop-storm"\naction = "end-turn"\ndry_run = true\n'


def series(metrics):
    return {line for line in generate_latest(metrics).decode().splitlines() if not line.startswith("#")}


@pytest.mark.slow
def test_a_far_storm_a_lost_link_and_its_return_are_logged_sent_and_counted(paths, machines, webhook, watchers):
    configure(paths, f'[alerts]\nafter = 0\nurls = ["{webhook.url}"]\n')
    far = machines()
    chat = far.chat().blocked_stops(6, "review.sh", True)
    watch = watchers("--metrics", "0")

    def has(line):
        with urllib.request.urlopen(watch.events("start")[0]["metrics"]) as answer:
            return line in answer.read().decode()

    watch.sees("sent", "on build")
    assert [(line["session"], line["host"]) for line in watch.events("finding")] == [(chat.id, "build")]
    assert wait_for(lambda: has('gatewatch_stuck_sessions{host="build"} 1.0'))
    far.cut()
    watch.sees("sent", "Host build is down")
    assert wait_for(lambda: has('gatewatch_host_up{host="build"} 0.0'))
    far.unplugged.unlink()
    watch.sees("sent", "Host build is back")
    watch.stop()
    assert len(webhook.alerts) == 3
    assert [line["reachable"] for line in watch.events("host")] == [True, False, True]
    assert (len(watch.events("finding")), watch.events("gone")) == (1, [])
    assert wait_for(lambda: not far.servers())


@pytest.mark.slow
def test_a_far_snooze_is_kept_there_and_silences_the_watcher(paths, machines, watchers):
    configure(paths, "[alerts]\nafter = 0\n")
    far = machines()
    chat = far.chat().blocked_stops(6, "review.sh", True)
    assert run_gatewatch("snooze", chat.id).returncode == 0
    watch = watchers()
    watch.sees("finding", "on build")
    other = far.chat().blocked_stops(6, "lint.sh", True)
    watch.sees("alert")
    assert [line["sessions"] for line in watch.events("alert")] == [[other.id]]
    assert far.gatewatch("snooze", chat.id, "--cancel").returncode == 0
    watch.sees("alert", chat.id)


@pytest.mark.slow
def test_policies_see_only_this_machine(paths, machines, watchers, clients):
    configure(paths, END_STORMS)
    machines().chat().blocked_stops(6, "review.sh", True)
    watch = watchers()
    watch.sees("finding", "on build")
    here = Transcript(paths.claude_dirs[0]).prompt().blocked_stops(6, "review.sh", True).register(clients().pid)
    watch.sees("policy")
    watch.stop()
    assert {line["session"] for line in watch.events("policy")} == {here.id}
    narrowed = watchers("--host", "build")
    narrowed.sees("notice", "The policies are off")
    assert "Watching host build, with 0 alert URLs and 0 policies" in narrowed.events("start")[0]["text"]


@pytest.mark.slow
def test_a_reload_adds_and_drops_a_host_and_one_that_fails_opens_no_link(paths, machines, watchers, scratch):
    configure(paths, "")
    watch, mark = watchers(), scratch / "tried"
    unworkable = '[[policy]]\nfinding = "stop-storm"\naction = "end-turn"\n'
    configure(paths, host_block("never", ["sh", "-c", 'touch "$0"', mark]) + unworkable)
    watch.sees("error", "Config not reloaded")
    far = machines(listed=False)
    configure(paths, far.block())
    watch.sees("host", "build answers")
    configure(paths, "")
    assert wait_for(lambda: not far.servers(), 30)
    watch.stop()
    assert not mark.exists()


def test_a_unit_carries_its_hosts_and_warns_of_ssh():
    done = run_gatewatch("watch", "--host", "dev@127.0.0.1", "--print-unit", "--manager", "systemd")
    assert "--host=dev@127.0.0.1" in done.stdout
    assert ("SSH_AUTH_SOCK" in done.stderr, "SSH_AUTH_SOCK" in done.stdout) == (True, False)


def test_a_unit_is_installed_here_and_no_host_is_asked(paths, scratch, monkeypatch):
    (scratch / "bin").mkdir()
    for name in ("systemctl", "loginctl"):
        (scratch / "bin" / name).write_text("#!/bin/sh\n")
        (scratch / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(scratch / "bin"))
    add_to_config(paths, host_block("build", ["/bin/sh", "-c", ': > "$0"', scratch / "tried"]))
    done = run_gatewatch("watch", "--host", "build", "--install-unit", "--manager", "systemd")
    assert done.returncode == 0, done.stderr
    (unit,) = scratch.rglob("gatewatch-watch.service")
    assert "--host=build" in unit.read_text()
    assert not (scratch / "tried").exists()


def test_a_service_is_warned_only_of_what_it_would_lack():
    hosts = [HostConfig("box", command=("/usr/bin/docker", "exec", "-i", "box"))]
    assert service_warnings(hosts, {"KUBECONFIG": "k", "SSH_AUTH_SOCK": "s"}) == []
    assert ["DOCKER_HOST" in each for each in service_warnings(hosts, {"DOCKER_HOST": "d"})] == [True]


def test_the_log_holds_still_while_a_host_is_lost_or_its_clock_is_measured_again():
    lines, merger, session = [], Merger(), replace(storm(), started=START - 99)
    log = ChangeLog(lambda event, text, **_: lines.append((event, text)))
    for host in (
        seen("box", link=CONNECTING),
        seen("box", session, ahead=9.1),
        seen("box", session, ahead=9.1, link=DOWN),
        seen("box", session, ahead=9.3),
        seen("box", after(session), ahead=9.3),
    ):
        log.observe(merger.merged([host], START))
    assert [event for event, _ in lines] == ["host", "finding", "host", "host", "gone"]
    assert all("box" in text for _, text in lines)


def test_a_fleet_adds_series_and_changes_none_of_this_machines():
    alone, fleet, daemons = Metrics([], {}), Metrics([], {}), [Supervisor("guard", "up", START)]
    alone.observe(snapshot(0, storm(), supervisors=daemons))
    far = seen("a:b", storm("b", 5), supervisors=daemons, notices=[Notice("", "alarm")], skipped={"/log": 2})
    hosts = seen(None, storm(), supervisors=daemons), far, seen("a", link=DOWN), seen("new", link=CONNECTING)
    fleet.observe(Merger().merged(hosts, START))
    assert {line for line in series(fleet) if "host=" not in line} == series(alone)
    assert series(fleet) >= {
        'gatewatch_host_up{host="a:b"} 1.0',
        'gatewatch_gate_streak{event="Stop",gate="review.sh",host="a:b"} 5.0',
        'gatewatch_supervisor_up{host="a:b",supervisor="guard"} 1.0',
        'gatewatch_alarms{host="a:b"} 1.0',
        'gatewatch_skipped_lines{host="a:b"} 2.0',
    }
    assert {line for line in series(fleet) if '"a"' in line or '"new"' in line} == {'gatewatch_host_up{host="a"} 0.0'}


def test_a_lost_link_resolves_no_trouble_and_counts_no_block_twice():
    metrics, merger, daemons = Metrics([], {}), Merger(), [Supervisor("guard", "up", START)]
    session = replace(storm(), started=START + 1)
    for host in (
        seen("box", session),
        seen("box", link=CONNECTING),
        seen("box", session, link=DOWN, supervisors=daemons),
    ):
        metrics.observe(merger.merged([host], START))
    assert 'gatewatch_gate_blocks_total{event="Stop",gate="review.sh",host="box"} 3.0' in series(metrics)
    assert 'gatewatch_stuck_sessions{host="box"} 1.0' in series(metrics)
    assert not any("supervisor_up" in line for line in series(metrics))
