"""Writes `0.1.0.tar.xz`: a home folder as gatewatch 0.1.0 (commit e5f1314) leaves it, with a grant in force.

Run it with that commit first on `PYTHONPATH`, an empty `/home/dev` as `HOME`, and the archive's path as its argument.
Every secret in it is made up and starts with `Zq`.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import msgspec

import gatewatch
from gatewatch.alerts.message import make_alert
from gatewatch.model.supervisors import Start
from gatewatch.paths import Paths
from gatewatch.store import alerts, database, outages
from tests.support.scratch import RECORDINGS, kill_tree, run_gatewatch
from tests.support.transcript import Transcript, stand_in

GUARD = "API_KEY_2=Zqguard7x ./guard.sh"
REVIEW = "curl -H 'Authorization: Bot Zqreview7x' localhost"
LOGGED = "SSHPASS=Zqlogged7x ./audit.sh"
CALLS = [
    "export DB_PASSWORD_PROD=Zqsuffix7x",
    "echo Zqpiped7x | docker login -u dev --password-stdin",
    "DB_PASSWORD=ab&Zqtail7x",
    "touch plain.txt",
]


def run(*words):
    done = run_gatewatch(*words)
    assert done.returncode == 0, done
    return done.stdout


def write_session(paths):
    chat = Transcript(paths.claude_dirs[0]).prompt()
    chat.add("custom-title", customTitle="deploy with stripe_key=Zqtitle7x")
    for call in CALLS:
        chat.deny(GUARD, f"Not allowed: {call}", command=call).run(command="vault login Zqnext7x")
    for _ in range(3):
        chat.deny(None, "Found API_TOKEN_OLD=Zqreason7x", "Write", file_path="/home/dev/shop/a")
        line = {"timestamp": chat.now - 0.1, "session_id": chat.id, "event": "PreToolUse", "hook": LOGGED}
        with (paths.home / "hooks.log").open("a") as log:
            print(json.dumps(line | {"decision": "deny", "reason": "Found API_TOKEN_OLD=Zqreason7x"}), file=log)
    return chat.blocked_stops(3, REVIEW)


def write_settings(paths):
    hooks = {
        event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]
        for event, matcher, command in (("PreToolUse", "Bash", GUARD), ("Stop", "", REVIEW))
    }
    (paths.claude_dirs[0] / "settings.json").write_text(json.dumps({"hooks": hooks}))
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text('[[hook_log]]\npath = "~/hooks.log"\n')


def write_overnight_rows(paths, session):
    db = database.connect(paths.database)
    alert = make_alert("lockout in shop", ["Reason: SSHPASS=Zqalert7x"], "stuck", 1.0, (session,))
    alerts.enqueue(db, "audience", msgspec.msgpack.encode(alert))
    alerts.save_told(db, "audience", [alerts.Told("once", session, f"holds Stop settings {REVIEW}", 1.0, 0, None)])
    outages.save_start(db, "daemon", Start(1.0, "failed", "down", "using API_KEY_2=Zqoutput7x"))
    outages.save_spell(db, "daemon", outages.Spell("down", 1.0, 2.0, "SSHPASS=Zqprobe7x"), 2.0, 2.0)
    db.close()


def main(archive):
    paths = Paths.from_env()
    assert (gatewatch.__version__, paths.home) == ("0.1.0", Path("/home/dev"))
    for name in ("ladder", "cap-hit"):
        recorded = RECORDINGS / "claude-code/2.1.238" / name / "projects"
        shutil.copytree(recorded, paths.claude_dirs[0] / "projects", dirs_exist_ok=True)
    write_settings(paths)
    chat, client = write_session(paths), stand_in()
    chat.register(client.pid, name="stripe_key=Zqname7x")
    run("status")
    run("install", "--yes")
    run("bypass", chat.id, "--gate", "localhost", "--yes", "--reason", "try API_KEY_2=Zqwhy7x")
    kill_tree(client.pid)
    client.wait()
    shutil.rmtree(paths.claude_dirs[0] / "sessions")
    (paths.home / "status.json").write_text(run("status", "--all", "--json"))
    (paths.home / "refusals.json").write_text(run("refusals", "--json"))
    write_overnight_rows(paths, chat.id)
    with tarfile.open(archive, "w:xz") as tar:
        for entry in sorted(paths.home.iterdir()):
            tar.add(entry, entry.name)


if __name__ == "__main__":
    main(sys.argv[1])
