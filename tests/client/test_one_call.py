"""`bypass --call` on the real client, whose hooks are not given a call quite as its transcript has it."""

import pytest

from tests.client.test_interventions import begin, marks, script, state, trail
from tests.support.rig import bash, call, hooks, say, wait_for

pytestmark = pytest.mark.client

# The refused call is the last before the pause, which the test ends.
PAUSE = call("Bash", command="until [ -e go ]; do sleep 0.1; done # pause")
GUARD = "grep -q -e '# pause' -e '\"tool_name\":\"Read\"' && exit 0; echo 'Closed today' >&2; exit 2"


def night(rig, before, after):
    settings = {"permissions": {"allow": ["Bash", "Write", "Edit"], "defaultMode": "default"}}
    project = rig.project("shop", settings | {"hooks": hooks("PreToolUse", script("guard.sh"))}, {"guard.sh": GUARD})
    (project / "notes").write_text("old\n")
    assert rig.gatewatch("install", "--yes").returncode == 0
    session, client = begin(rig, project, "one", [*before, PAUSE, *after, say("Done.")])
    assert wait_for(lambda: rig.api.served.get("one") == len(before) + 1 and state(rig, session)["gates"])
    done = rig.gatewatch("bypass", session, "--gate", "guard.sh", "--call", "--wait", "0", "--yes")
    assert done.returncode == 0, done.stderr
    (project / "go").touch()
    client.wait(60)
    assert wait_for(lambda: [row["result"] for row in trail(rig) if row["action"] == "bypass"] == ["applied"])
    return project, done.stdout


def test_a_command_passes_once_and_no_other_does(rig):
    wanted, other = 'echo "é\t☃" >> wanted', bash("echo x >> other")
    again = call("Bash", description="Once more", command=wanted)
    project, shown = night(rig, [other, bash(wanted)], [other, again, again])
    assert (marks(project, "wanted"), marks(project, "other")) == (1, 0)
    assert ">> wanted" in shown and ">> other" not in shown


def test_an_edit_by_a_relative_path_passes(rig):
    edit = call("Edit", new_string="new", old_string="old", file_path="./notes")
    other = call("Edit", file_path="./notes", old_string="old", new_string="other")
    project, _ = night(rig, [call("Read", file_path="notes"), edit], [other, edit])
    assert (project / "notes").read_text() == "new\n"
