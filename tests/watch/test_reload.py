"""`watch`, as a process, follows its config file."""

import json
import os

import pytest

from gatewatch.config import Config
from gatewatch.config.live import LiveConfig
from tests.support.overnight import configure
from tests.support.rig import hooks, wait_for
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript

DRY_RUN = '[[policy]]\nname = "calm"\nfinding = "stop-storm"\naction = "end-turn"\ndry_run = true\nlimit = 1\n'


@pytest.fixture
def storm(claude, clients):
    claude.mkdir(exist_ok=True)
    (claude / "settings.json").write_text(json.dumps({"hooks": hooks("Stop", "review.sh")}))
    return lambda folder=claude: Transcript(folder).prompt().blocked_stops(4, "review.sh", True).register(clients().pid)


def reloads():
    rows = json.loads(run_gatewatch("audit", "--json").stdout)["audit"]
    return [(row["actor"], row["result"]) for row in rows if row["action"] == "config-reload"]


@pytest.mark.slow
def test_a_reload_repeats_nothing_and_keeps_a_policy_to_its_limit(paths, webhook, watchers, storm):
    base = f'[alerts]\nafter = 0\nurls = ["{webhook.url}"]\n'
    storm()
    Transcript(paths.claude_dirs[0]).prompt().blocked_stops(20, "finished.sh", True)
    watch = watchers()
    configure(paths, base + DRY_RUN)
    watch.sees("config", "adds policy 'calm'")
    watch.sees("policy", "dry run")
    watch.sees("sent")
    configure(paths, base + DRY_RUN + '[[gate]]\nmatch = "review.sh"\nlabel = "Reviewer"\n')
    watch.sees("config", "changes `gate`")
    storm()
    watch.sees("finding", "Reviewer")
    watch.sees("policy", "limited")
    watch.stop()
    assert [line["result"] for line in watch.events("policy")] == ["dry run", "limited"]
    assert (len(watch.events("finding")), watch.events("gone"), len(webhook.alerts)) == (2, [], 1)
    assert len(watch.events("alert")) == 1
    assert reloads() == [("config file", "applied")] * 2
    assert "s3cr3t" not in watch.log.read_text()


@pytest.mark.slow
def test_a_bad_edit_keeps_the_last_good_config_until_it_is_mended(paths, watchers, storm):
    configure(paths, good := '[[gate]]\nmatch = "review.sh"\nlabel = "Reviewer"\n')
    watch = watchers()
    for text, cause in [
        ("[detect]\nstorm_stop = 9", "did you mean `storm_stops`"),
        ('[alerts]\nurls = ["nosuch://s3cr3t"]', "Apprise cannot use URL 1"),
        ('[[policy]]\nfinding = "stop-storm"\naction = "end-turn"', "policy 'end-turn on stop-storm' can"),
    ]:
        configure(paths, text)
        watch.sees("error", cause)
    storm()
    watch.sees("finding", "Reviewer")
    configure(paths, good)
    watch.sees("config", "as it was")
    assert len(watch.events("error")) == 3


@pytest.mark.slow
def test_sources_follow_a_symlinks_target_unless_a_flag_names_them(paths, scratch, watchers, storm):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.symlink_to(target := scratch / "dotfiles.toml")
    free, pinned = watchers(), watchers("--claude-dir", paths.claude_dirs[0])
    storm(scratch / "work")
    (scratch / "draft").write_text(f'[sources]\nclaude_dirs = ["{scratch}/work"]\nstream_logs = ["-"]')
    (scratch / "draft").replace(target)
    free.sees("finding", "stop-storm")
    free.sees("notice", "needs a restart")
    pinned.sees("config", "`sources`")
    own = storm()
    pinned.sees("finding")
    assert [line["session"] for line in pinned.events("finding")] == [own.id]


@pytest.mark.slow(but_one_in=2)
@pytest.mark.parametrize("by_shell", [False, True])
def test_powers_that_an_agent_wrote_wait_for_a_restart(paths, scratch, watchers, storm, by_shell):
    watch, agent = watchers(), storm()
    watch.sees("finding")
    if by_shell:
        agent.call("Bash", command="cd ~/.config/gatewatch && cat new >> config.toml")
    else:
        agent.call("Write", file_path=str(paths.config_file), content="")
    written = DRY_RUN + f'[[supervisor]]\nname = "d"\nmatch = "d.sh"\nprobe = "exec:touch {scratch}/ran"\n'
    configure(paths, written)
    watch.sees("notice", "not in force: policy 'calm', supervisor d")
    for file in paths.claude_dirs[0].rglob("*.jsonl"):
        file.unlink()
    configure(paths, written + "[detect]\nstorm_stops = 4\n")
    watch.sees("config", "It changes `detect`.")
    assert not watch.events("policy") and not (scratch / "ran").exists()
    watch.stop()
    assert reloads() == [(f"agent {agent.id[:8]} (inferred)", "refused"), ("config file", "applied")]
    watchers()
    assert wait_for((scratch / "ran").exists)


def test_a_config_from_a_pipe_is_read_only_once(paths):
    paths.config_dir.mkdir(parents=True)
    os.mkfifo(paths.config_file)
    assert LiveConfig(paths, Config(), lambda: (paths, Config())).wait() is None


def test_a_supervisor_that_is_down_stays_one_alert_while_transcripts_are_read_anew(paths, watchers, storm):
    base = '[alerts]\nafter = 0\n[[supervisor]]\nname = "d"\nmatch = "d.sh"\nprobe = "pidfile:/none"\n'
    configure(paths, base)
    storm()
    watch = watchers()
    watch.sees("alert", count=2)
    configure(paths, base + "[retry]\nwindow = 5\n")
    watch.sees("config", "`retry`")
    configure(paths, base + "[retry]\nwindow = 5\n[detect]\nstorm_stops = 9\n")
    watch.sees("gone", "stop-storm")
    assert [len(watch.events(name)) for name in ("alert", "health", "finding", "gone", "config")] == [2, 1, 1, 1, 2]


def test_a_file_is_read_once_it_has_stood_still_and_a_blank_one_later(paths):
    live = LiveConfig(paths, Config(), lambda: (paths, Config()))
    assert live.wait(lambda: 0) is None
    configure(paths, "[detect]")
    assert live.wait(lambda: 0) == 0.5
    configure(paths, "[detect]\ncrashes = 1")
    assert [live.wait(lambda now=now: now) for now in (1, 1.5, 2)] == [0.5, 0, None]
    for blank in (lambda: configure(paths, ""), paths.config_file.unlink):
        blank()
        assert live.wait(lambda: 2) == 3
