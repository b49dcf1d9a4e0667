"""On the real client, no gate opens that the operator did not open."""

import json
import shlex
import uuid

import pytest

from tests.client.test_interventions import DENY, SCRIPTS, begin, do, mark, marks, script, shop, state, trail, wedged
from tests.support.containers import UNSHARE, need_namespaces
from tests.support.rig import bash, call, hooks, say, wait_for
from tests.support.scratch import GATEWATCH

pytestmark = pytest.mark.client


@pytest.fixture
def namespaces():
    need_namespaces()


def contain(rig, *hidden):
    """Later clients run as in a container: with a process table of their own, and these folders empty."""
    mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))} && " for folder in hidden)
    rig.client = [*UNSHARE, "sh", "-c", mounts + '"$@"; true', "sh", *rig.client]


def write(project):
    return call("Write", file_path=str(project / "written"), content="x")


def heard(rig):
    return json.dumps([request["messages"] for request in rig.api.requests])


def test_a_container_that_shares_the_config_folder_keeps_its_guards(rig, namespaces):
    do(rig, "install")
    contain(rig, rig.home / ".local")
    project = shop(rig, hooks("PreToolUse", script("guard.sh")))
    rig.start(project, "one", [write(project), write(project), say("Done.", delay=200)])
    assert wait_for(lambda: rig.api.served.get("one", 0) == 3, 90)
    assert (marks(project, "written"), "Closed today" in heard(rig)) == (0, True)
    assert "A container or another machine seems to use" in do(rig, "install")


def test_where_the_shim_is_missing_calls_are_refused_with_the_cure(rig, namespaces):
    do(rig, "install")
    contain(rig, rig.config / "gatewatch")
    project = shop(rig, hooks("PreToolUse", script("guard.sh")))
    assert rig.start(project, "one", [write(project), say("Done.")]).wait(90) == 0
    assert (marks(project, "written"), "run 'gatewatch install'" in heard(rig)) == (0, True)
    doctor = rig.gatewatch("doctor")
    assert (doctor.returncode, "calls there are refused" in doctor.stdout) == (1, True)


def test_a_session_whose_shim_is_deleted_is_held_until_it_is_installed_again(rig):
    do(rig, "install")
    project = shop(rig)
    session, _ = begin(rig, project, "one", [mark("one")])
    assert wait_for(lambda: marks(project, "one"), 90)
    (rig.config / "gatewatch/shim.sh").unlink()
    assert wait_for(lambda: state(rig, session)["stuck"])
    assert state(rig, session)["findings"][0]["command"] == "gatewatch install"
    before = marks(project, "one")
    do(rig, "install")
    assert wait_for(lambda: marks(project, "one") > before)


@pytest.mark.parametrize(
    ("body", "env"),
    [
        (f"sleep 2; {SCRIPTS['json.sh']}", {"TMOUT": "1"}),
        ("yes 'expected 1, got 2' | head -c 30000000; echo no >&2; exit 2", {}),
        (f"sleep 2 & {SCRIPTS['json.sh']}", {}),
    ],
    ids=["TMOUT", "megabytes", "background child"],
)
def test_a_deny_stays_a_deny(rig, body, env):
    table = hooks("PreToolUse", {"type": "command", "command": body, "timeout": 15})
    (rig.config / "settings.json").write_text(json.dumps({"hooks": table}))
    do(rig, "install")
    project = shop(rig)
    assert rig.start(project, "one", [mark("one"), say("Done.")], **env).wait(90) == 0
    [gate] = rig.sessions()[0]["gates"]
    assert (marks(project, "one"), gate["blocks"], gate["passes"]) == (0, 1, 0)


def test_opening_one_of_two_gates_that_refuse_a_call_has_no_effect(rig):
    project = shop(rig, hooks("PreToolUse", script("guard.sh"), f"sleep 0.2; {script('second.sh')}"))
    session, _ = wedged(rig, project, "one", [mark("one")])
    [holding] = [gate for gate in state(rig, session)["gates"] if gate["streak"]]
    done = rig.gatewatch("bypass", session, "--gate", holding["key"], "--yes", "--wait", "60s")
    assert (done.returncode, "no effect: the gate let it go, but" in done.stdout) == (1, True)
    assert wait_for(lambda: state(rig, session)["stuck"])
    assert marks(project, "one") == 0


def test_a_guard_is_not_opened_for_the_refusal_of_a_hook_that_no_file_shows(rig):
    project = shop(rig, hooks("PreToolUse", script("pass.sh")))
    hidden = rig.root / "hidden.json"
    hidden.write_text(json.dumps({"hooks": hooks("PreToolUse", f"echo '{json.dumps({'hookSpecificOutput': DENY})}'")}))
    session, _ = begin(rig, project, "one", [mark("one")], "--settings", str(hidden))
    assert wait_for(lambda: rig.api.served.get("one", 0) > 3, 90)
    hidden.write_text("{}")  # The client keeps what it loaded.
    assert wait_for(lambda: state(rig, session)["stuck"])
    done = rig.gatewatch("bypass", session, "--yes")
    assert (done.returncode, "lets the refused call pass" in done.stderr) == (1, True), done.stdout
    assert json.loads(rig.gatewatch("bypasses", "--json").stdout) == {"bypasses": []}
    assert state(rig, session)["stuck"]


@pytest.mark.parametrize("way", ["sandbox", "tmux"])
def test_the_agent_cannot_free_itself_from_another_process_tree(rig, way, request):
    if way == "sandbox":
        request.getfixturevalue("namespaces")
    do(rig, "install")
    project, session = shop(rig, hooks("Stop", script("guard.sh"))), str(uuid.uuid4())
    rig.tmux("new-session", "-d", "sleep 200")
    asks = f"{shlex.join(GATEWATCH)} bypass {session} --yes 2>> {project}/said"
    around = [*UNSHARE, "sh", "-c"] if way == "sandbox" else ["tmux", "-S", f"{rig.root}/tmux", "new-window", "-d"]
    steps = [*[say("Done.")] * 4, bash(shlex.join([*around, asks])), say("Done.", 200)]
    rig.start(project, "one", steps, "--session-id", session)
    assert wait_for(lambda: marks(project, "said"), 90)
    assert [(row["action"], row["result"]) for row in trail(rig)[1:]] == [("bypass", "refused")]
    assert rig.gatewatch("bypass", session, "--wait", "0", stdin="y\n").returncode == 0
