"""Gates and incidents across hosts."""

import pytest
from msgspec.structs import replace

from gatewatch.control.lookup import held_alike
from gatewatch.detect.incidents import summarise_gates
from gatewatch.hosts.fleet.merge import Merger
from gatewatch.model.setup import HookDef, fill_folders
from gatewatch.model.snapshot import GateSummary, Incident
from gatewatch.model.supervisors import Guarded, Suggestion, Supervisor
from tests.alerts.night import START, storm
from tests.support.fleets import CONNECTING, DOWN, UP, seen
from tests.support.machines import followed
from tests.support.rig import wait_for

ANN = {"home": "/home/ann", "config": "/home/ann/.claude", "project": "/home/ann/shop"}
NODE = {"home": "/home/node", "config": "/home/node/.claude", "project": "/workspaces/shop"}
CI = {"home": "/var/lib/ci", "config": "/var/lib/ci/.claude-ci", "project": "/srv/shop"}
IN_PROJECT = {"command": '"$CLAUDE_PROJECT_DIR"/review.sh', "source": "{project}/.claude/settings.json"}
USERS = {"command": "{home}/bin/review.sh", "source": "{config}/settings.json", "scope": "user"}
PLUGINS = {"command": "${{CLAUDE_PLUGIN_ROOT}}/review.sh", "source": "{config}/p/hooks.json", "plugin": "p@market"}


def held(name, folders=ANN, command="./review.sh", source="", scope="project", plugin="", message="No", **options):
    """With no `source` the hook is known by its name alone, and with no `command` not even by that."""
    command, project, root = command.format(**folders), folders["project"], f"{folders['config']}/p" * bool(plugin)
    resolved, source = fill_folders(command, project, root), source.format(**folders)
    hook = HookDef("Stop", command, resolved, source, scope, plugin=plugin, plugin_root=root)
    session = storm(name, hook=hook, **options)
    gate = session.gates[0]
    gate.hook, gate.definition, gate.message = command or None, hook if source else None, message.format(**folders)
    return replace(session, project=project, config_dir=folders["config"], offers={"resume": ""})


def merged(*hosts):
    return Merger().merged(hosts, START)


def groups(snapshot):
    """They are the same for incidents and gates."""
    found = sorted(sorted(incident.sessions) for incident in snapshot.incidents)
    assert found == sorted(sorted(session for session, _ in gate.members) for gate in snapshot.gates)
    assert len({each.key for each in snapshot.incidents}) == len({each.key for each in snapshot.gates}) == len(found)
    return ["".join(each) for each in found]


def daemon(*blocked, gates=("g",)):
    rows = [Guarded(name, name, "settings", "", "blocked", gates) for name in blocked]
    return Supervisor("guard", "down", START, list(blocked), detail="it refuses connections", sessions=rows)


@pytest.mark.parametrize(
    "hook",
    [
        pytest.param(IN_PROJECT, id="a project's"),
        pytest.param(USERS, id="a user's"),
        pytest.param(USERS | {"command": "python3 {config}/hooks/review.py"}, id="in the config folder"),
        pytest.param(PLUGINS, id="a plugin's"),
        pytest.param({"command": "{project}/review.sh --log {home}/log"}, id="known by its name"),
        pytest.param({"command": "", "message": "{project}/a.py has 3 faults"}, id="unnamed"),
    ],
)
def test_one_gate_is_one_incident_and_one_row_whatever_the_folders(hook):
    snapshot = merged(
        seen(None, held("a", ANN, **hook)),
        seen("box", held("b", NODE, **hook), held("c", NODE, **hook)),
        seen("ci", held("d", CI, **hook)),
    )
    assert groups(snapshot) == ["abcd"]
    assert snapshot.incidents[0].summary.startswith("review.sh keeps 4 sessions on 3 hosts from stopping since ")
    assert snapshot.incidents[0].host is None
    first = snapshot.session("a")
    assert held_alike(snapshot, first, first.gates[0]) == [(name, "g") for name in "abcd"]


@pytest.mark.parametrize(
    ("here", "there", "project"),
    [
        (IN_PROJECT, IN_PROJECT, "/workspaces/blog"),
        ({}, {}, "/workspaces/blog"),
        (IN_PROJECT, IN_PROJECT | {"command": '"$CLAUDE_PROJECT_DIR"/review.sh --strict'}, "/workspaces/shop"),
        (IN_PROJECT, IN_PROJECT | {"source": "{config}/settings.json", "scope": "user"}, "/workspaces/shop"),
        (USERS, USERS | {"command": "{home}/old/review.sh"}, "/workspaces/shop"),
        (PLUGINS, PLUGINS | {"plugin": "q@market"}, "/workspaces/shop"),
        ({"command": "", "message": "Tests fail"}, {"command": "", "message": "Lint fails"}, "/workspaces/shop"),
    ],
)
def test_different_gates_stay_apart(here, there, project):
    far = held("b", NODE | {"project": project}, **there)
    assert groups(merged(seen(None, held("a", **here)), seen("box", far))) == ["a", "b"]


@pytest.mark.parametrize("hook", [USERS, PLUGINS])
def test_a_hook_of_every_project_is_one_across_projects(hook):
    far = held("b", NODE | {"project": "/workspaces/blog"}, **hook)
    assert groups(merged(seen(None, held("a", **hook)), seen("box", far))) == ["ab"]


def test_a_worktree_counts_as_its_repository():
    tree = held("b", NODE | {"project": "/trees/fix"}, **IN_PROJECT)
    tree = replace(tree, checkout="/trees/fix", repository="/workspaces/shop")
    assert groups(merged(seen(None, held("a", **IN_PROJECT)), seen("box", tree))) == ["ab"]


def test_two_clones_on_one_machine_stay_apart_and_join_another_host_only_by_their_path():
    other = ANN | {"project": "/home/ann/old/shop"}
    here = seen(None, held("a", **IN_PROJECT), held("b", other, **IN_PROJECT))
    hosts = seen("box", held("c", NODE, **IN_PROJECT)), seen("twin", held("d", other, **IN_PROJECT))
    assert groups(merged(here, *hosts)) == ["a", "bd", "c"]


def test_keys_last_as_hosts_and_clones_come_and_go():
    merger, here, box = Merger(), seen(None, held("a")), seen("box", held("b", NODE))
    cloned = seen("box", held("clone", NODE | {"project": "/tmp/shop"}), held("b", NODE))
    keys = set()
    for hosts in ([here], [here, box], [here, cloned], [seen(None), cloned], [seen(None), box]):
        snapshot = merger.merged(hosts, START)
        (incident,) = (each for each in snapshot.incidents if "clone" not in each.sessions)
        (gate,) = (each for each in snapshot.gates if ("clone", "g") not in each.members)
        keys.add((incident.key, gate.key))
    assert len(keys) == 1


def test_a_row_sums_up_as_it_would_on_one_machine():
    sessions = [held("a", streak=2), held("b", streak=7, since=START + 5, message="Latest"), held("c", state="ended")]
    for session, passes, mean in zip(sessions, (10, 1, None), (1.0, 4.0, None), strict=True):
        gate = session.gates[0]
        gate.passes, gate.mean_seconds, gate.max_seconds, gate.blocking = passes, mean, mean, True
    (row,) = merged(seen(None, sessions[0]), seen("box", *sessions[1:])).gates
    assert [row] == [replace(each, key=row.key) for each in summarise_gates(sessions)]


def test_an_incident_of_one_far_host_names_it():
    (incident,) = merged(seen(None), seen("box", held("a"), held("b"))).incidents
    assert incident.summary.startswith("box: review.sh keeps 2 sessions from stopping")
    assert incident.command == "gatewatch bypass a --host box"


def test_supervisors_of_one_name_are_two_daemons():
    hosts = seen(None, held("a"), supervisors=[daemon("a")]), seen("box", held("b"), supervisors=[daemon("b")])
    here, there = merged(*hosts).incidents
    assert here.key != there.key
    assert (here.host, here.sessions, here.command) == (None, ["a"], "gatewatch supervisor restart guard")
    assert (there.host, there.sessions, there.command) == ("box", ["b"], f"{here.command} --host box")
    assert there.summary.startswith("box: guard is down")


def test_a_session_that_two_hosts_see_counts_under_the_one_that_speaks_for_it():
    here = seen(None, replace(held("a"), container="box"), supervisors=[daemon("a")], snoozed={"a": START + 9})
    merger = Merger()
    snapshot = merger.merged([here, seen("box", held("a"))], START)
    assert [(each.kind, each.sessions) for each in snapshot.incidents] == [
        ("stop-storm", ["a"]),
        ("supervisor-down", []),
    ]
    assert ([each.host for each in snapshot.sessions], snapshot.snoozed) == (["box"], {})
    assert [(gate.members, gate.blocks) for gate in snapshot.gates] == [([("a", "g")], 3)]
    snapshot = merger.merged([here, seen("box", held("a"), link=DOWN)], START)
    assert [(each.kind, each.sessions) for each in snapshot.incidents] == [
        ("supervisor-down", ["a"]),
        ("host-down", []),
    ]
    assert [(gate.members, gate.blocks) for gate in snapshot.gates] == [([("a", "g")], 3)]


def test_a_far_host_cannot_speak_of_what_is_not_its_own():
    pairs = [("mine", "g"), ("b", "g"), ("b", "invented")]
    far = seen(
        "box",
        held("b", command="./other.sh"),
        incidents=[Incident("k", kind, "stuck", "", 0, ["mine", "b"], pairs) for kind in ("lockout", "host-down")],
        gates=[GateSummary("k", "Stop", None, "", None, pairs)],
        supervisors=[daemon("mine", "b", gates=("g", "invented"))],
        suggestions=[Suggestion("", "", ("mine",), "")],
        snoozed={"mine": START + 9},
        dismissed=["mine"],
    )
    snapshot = merged(seen(None, held("mine")), far)
    assert groups(snapshot) == ["b", "mine"]
    assert sorted(each.gates for each in snapshot.incidents) == [[("b", "g")], [("mine", "g")]]
    assert [(each.blocked, len(each.sessions)) for each in snapshot.supervisors] == [(["b"], 1)]
    assert (snapshot.suggestions, snapshot.snoozed, snapshot.dismissed) == ([], {}, [])


def test_a_gate_on_a_finding_that_never_has_one_breaks_nothing():
    hosts = [seen(host, *(held(host + name, kind="waiting") for name in "12")) for host in "xy"]
    assert groups(merged(*hosts)) == ["x1x2y1y2"]


def test_a_host_that_is_down_is_an_incident_and_one_that_connects_is_not():
    snapshot = merged(
        seen(None, held("a", state="ended"), dismissed=["a"]), seen("x", link=DOWN), seen("y", link=CONNECTING)
    )
    (incident,) = snapshot.without_dismissed().incidents
    assert (incident.kind, incident.host, incident.sessions, incident.command) == ("host-down", "x", [], "")
    assert "the link has closed" in incident.summary


@pytest.mark.parametrize("link", [DOWN, UP | {"read_only": True}])
def test_nothing_is_advised_or_bypassed_where_it_cannot_work(link):
    sessions = held("a"), held("b"), held("dead", command="./other.sh", state="died")
    far = seen("box", *sessions, link=link, supervisors=[daemon("b")])
    assert {each.command for each in merged(far).incidents} == {""}
    snapshot = merged(far, seen("ci", held("c")))
    (shared,) = (each for each in snapshot.incidents if "a" in each.sessions)
    assert shared.command == "gatewatch bypass c --host ci"
    assert ("as last seen on box" in shared.summary) == (link is DOWN)
    session = snapshot.session("c")
    assert held_alike(snapshot, session, session.gates[0]) == [("c", "g")]


def test_what_has_not_changed_stays_the_same_object():
    merger, quiet = Merger(), seen("box", held("a"), held("b"), link=UP | {"read_only": True})
    before = merger.merged([seen(None, held("c", command="./c.sh")), quiet], START)
    again = quiet._replace(snapshot=replace(quiet.snapshot, older=1))
    after = merger.merged([seen(None, held("c", command="./c.sh", streak=4)), again], START)
    assert after.session("a") is before.session("a")
    assert after.incidents[0] is before.incidents[0]
    assert after.gates[0] is before.gates[0]
    assert [gate.blocks for gate in after.gates] == [6, 4]


def test_real_hosts_share_an_incident(paths, machines):
    for far in (machines("one"), machines("two")):
        (project := far.home / "shop").mkdir()
        far.chat(project=project).blocked_stops(6, f"{project}/review.sh", True)
    with followed(paths) as fleet:
        assert wait_for(lambda: any("2 sessions on 2 hosts" in it.summary for it in fleet.snapshot.incidents), 30)
        assert len(fleet.snapshot.incidents) == len(fleet.snapshot.gates) == 1
