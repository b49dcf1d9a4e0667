"""Making a plan changes nothing, whether it is made or refused."""

import json
import re
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import msgspec
import psutil
import pytest

from gatewatch.config.load import parse_config
from gatewatch.control import actions, requests
from gatewatch.control.execute import execute
from gatewatch.control.grants import journal, rechecks
from gatewatch.control.plan import Context, Plan
from gatewatch.errors import GatewatchError
from gatewatch.hosts.planning import plan_of
from gatewatch.model.grants import Grant
from gatewatch.model.history import Filter
from gatewatch.policies.demands import Demand, request_for
from gatewatch.runtime import open_engine
from tests.support.launched import ended_run
from tests.support.prompts import waiting_hook
from tests.support.rig import hooks, wait_for
from tests.support.scratch import REPOSITORY, kill_tree
from tests.support.systems import names_python_codex
from tests.support.transcript import Transcript

CONFIG = parse_config("""
[[supervisor]]
name = "warden"
match = "warden.sh"
probe = "pidfile:~/warden.pid"
start = "touch ~/started"
disable_env = "WARDEN_OFF"

[[policy]]
finding = "stop-storm"
action = "end-turn"
""")
WARDEN = CONFIG.supervisor[0]


def attempts(context, session):
    """Each released planner and each kind of request, with its arguments."""
    grants, hook = [grant.id for grant in context.snapshot.grants], session.process.children[0].pid
    gate = next(gate.key for gate in session.gates if gate.event == "Stop")
    asked = [
        requests.Revoke(["ended"], accept=True), requests.Enable("warden"), requests.Restart("warden"),
        requests.InstallSupervisor("warden"), requests.Install(), requests.InstallWatcher(["watch"], "systemd"),
        requests.Snooze(session.id, 60), requests.Purge(Filter()), requests.KillHook(session.id, hook),
        requests.Install(answers=True), requests.Uninstall(answers=True), requests.Answer(session.id, "allow"),
        *(kind(each.id) for each in context.snapshot.sessions for kind in (requests.Relaunch, requests.Dismiss)),
        *(kind(session.id, gate) for kind in (requests.TryGate, requests.EditHook, requests.Expect)),
        requests.Rename(session.id, gate, "review"), requests.AcceptRecipe("claude-mem"), requests.Wrap([], "/"),
        *(requests.Interrupt(each.id) for each in context.snapshot.sessions if each.agent == "codex"),
        requests.SetSupervisor("other", {"match": "other.sh", "probe": "pidfile:~/other.pid"}, new=True),
        request_for(CONFIG.policy[0], Demand("a storm", "It storms", session)),
    ]  # fmt: skip
    return [
        (actions.plan_attach, session.id),
        (actions.plan_bypass, [(session.id, gate.key) for gate in session.gates if gate.streak]),
        (actions.plan_disable, WARDEN, [session.id]),
        (actions.plan_end_turn, session.id),
        (actions.plan_install,),
        (actions.plan_interrupt, session.id),
        (actions.plan_kill, session.id),
        (actions.plan_note, session.id, "Some words"),
        (actions.plan_resume, session.id),
        (actions.plan_revoke, grants),
        (actions.plan_uninstall,),
        *((plan_of, request) for request in asked),
    ]


@contextmanager
def noting_planners(planned):
    """Adds the name of each function that returns a plan."""

    def note(frame, event, result):
        if event == "return" and isinstance(result, Plan):
            planned.add(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(None)


def state(bench, root, client):
    files = {
        path: (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in root.rglob("*")
        if not path.name.startswith(bench.paths.database.name)  # Closing it here would drop SQLite's locks.
    }
    return bench.db.serialize(), files, client.poll(), client.status() == psutil.STATUS_STOPPED


@pytest.fixture
def client():
    with psutil.Popen(["sh", "-c", "sleep 600; :"]) as process:
        assert wait_for(process.children)
        yield process
        kill_tree(process.pid)


@pytest.mark.slow
@names_python_codex
def test_no_planner_changes_anything(bench, scratch, client, codex_daemon):
    codex_daemon.thread()
    (bench.paths.codex_dirs[0] / "hooks.json").write_text(json.dumps({"hooks": hooks("Stop", "review.sh")}))
    bench.hooks(Stop=["review.sh"], PreToolUse=["warden.sh"])
    transcript = Transcript(bench.paths.claude_dirs[0], bench.project).prompt().blocked_stops(4, tool_between=True)
    ended_run(bench.paths, scratch / "ended")
    planned = set()
    ended = Grant("ended", "token", None, "Stop review.sh", 0, 1)
    rechecks.begin(bench.paths, journal.new_entry(ended, token=str(bench.project / "pass")), [])

    def plan_everything():
        with closing(open_engine(bench.paths, CONFIG)) as engine:
            snapshot = engine.refresh()
        bench.db.execute("DELETE FROM supervisor_switches")  # So that a planner has something to remember.
        before = state(bench, scratch, client)
        for changes in ({}, {"start": ""}, {"cwd": "~/missing"}):
            config = msgspec.structs.replace(CONFIG, supervisor=(msgspec.structs.replace(WARDEN, **changes),))
            context = Context(bench.paths, config, bench.db, snapshot)
            for planner, *arguments in attempts(context, snapshot.session(transcript.id)):
                with suppress(GatewatchError), noting_planners(planned):
                    planner(context, *arguments)
                assert state(bench, scratch, client) == before, (planner.__name__, arguments, changes)
        return replace(context, config=CONFIG)

    transcript.register(client.pid, entrypoint="sdk-cli")
    context = plan_everything()
    execute(context, actions.plan_note(context, transcript.id, "This installs the shim, and is a grant to revoke"))
    plan_everything()
    bench.settings.write_text(json.dumps(json.loads(bench.settings.read_text()) | {"env": {"WARDEN_OFF": "1"}}))
    transcript.say().register(client.pid, "idle")
    plan_everything()
    bench.do(plan_of, requests.Install(answers=True))
    with waiting_hook(bench.paths, transcript.call().register(client.pid, "waiting"), client.pid):
        plan_everything()

    sources = [path for folder in ("gatewatch", "tui") for path in (REPOSITORY / folder).rglob("*.py")]
    defined = {name for path in sources for name in re.findall(r"(?m)^def (plan_\w+)", path.read_text())}
    assert defined - planned == set(), "Each planner must have made a plan here"
