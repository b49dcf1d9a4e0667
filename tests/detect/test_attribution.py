"""Which hook a refusal is laid to, and what is advised for it."""

import shutil

import pytest

from gatewatch.collectors.own_hooks import shim_check_entry
from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.control.shim.hook_list import hook_id
from gatewatch.model.setup import SHIM_CHECK
from tests.support.hook_files import install, markdown, write
from tests.support.rig import hooks
from tests.support.transcript import Transcript
from tests.support.views import kinds

GUARD = 'python3 "${CLAUDE_PLUGIN_ROOT}/hooks/guard.py"'
NEWER = 'python3 "${CLAUDE_PLUGIN_ROOT}/hooks/newer.py"'


def guard(*commands):
    return hooks("PreToolUse", *commands, matcher="Bash")


def blamed(session):
    return [(gate.hook, gate.attribution) for gate in session.gates if gate.blocks]


@pytest.fixture
def shim(paths, chat):
    """Log a hook's answer to the call or stop of the transcript's latest record."""

    def log(verdict, command, event="PreToolUse", root="", later=0.0):
        write(hook_list_folder(paths) / hook_id(command), command + "\0")
        tool, call = ("Bash", chat.last_call) if event == "PreToolUse" else ("", "")
        time = chat.now - 0.1 + later
        fields = (time, time, verdict, 1, chat.id, "", event, hook_id(command), tool, call, root)
        log_folder(paths).mkdir(exist_ok=True)
        with (log_folder(paths) / "hooks.log").open("a") as file:
            file.write("\t".join(map(str, fields)) + "\n")

    return log


@pytest.fixture
def live(chat, clients):
    """The chat's process. What the transcript holds is dated after its start."""
    pid = clients().pid
    chat.now += 301
    chat.register(pid)
    return pid


def test_a_skills_hook_is_a_suspect_but_no_gate_in_force(claude, chat, live, look):
    write(claude / "settings.json", {"hooks": guard("innocent.sh")})
    source = markdown(claude / "skills/tidy/SKILL.md", guard("belt.sh"))
    assert [gate.hook for gate in look().gates] == ["innocent.sh"]
    chat.deny(None)
    assert blamed(look()) == [(None, "unknown")]
    chat.deny("belt.sh")
    definition = next(gate.definition for gate in look().gates if gate.hook == "belt.sh")
    assert (definition.source, definition.scope) == (str(source), "skill")


@pytest.mark.parametrize(
    ("condition", "hook"), [("Edit(*.ts)", "guard.sh"), ("Bash(git *)", None), ("Read|Bash", None), ("New(x)", None)]
)
def test_an_if_clears_a_hook_only_where_that_is_plain(claude, chat, look, condition, hook):
    write(claude / "settings.json", {"hooks": guard("guard.sh", {"command": "rival.sh", "if": condition})})
    chat.deny(None)
    assert look().gates[0].hook == hook


def test_nothing_is_inferred_under_an_sdk_host(claude, look):
    write(claude / "settings.json", {"hooks": guard("innocent.sh")})
    Transcript(claude).user("Go.", entrypoint="sdk-ts", promptSource="sdk").deny(None)
    assert blamed(look()) == [(None, "unknown")]


def test_nothing_is_inferred_beside_unreadable_policy(paths, claude, chat, look):
    write(claude / "settings.json", {"hooks": guard("innocent.sh")})
    write(paths.managed_dir / "managed-settings.json", "{,")
    chat.deny(None)
    assert blamed(look()) == [(None, "unknown")]


@pytest.mark.parametrize("verdict", ["pass", "bypassed"])
@pytest.mark.parametrize("earlier", ["inferred", "logged"])
def test_a_hook_that_let_the_refused_call_through_is_not_its_cause(claude, chat, shim, look, verdict, earlier):
    write(claude / "settings.json", {"hooks": guard("guard.sh")})
    chat.deny(None)
    if earlier == "logged":
        shim("block", "guard.sh")
    assert blamed(look()) == [("guard.sh", earlier)]
    for _ in range(3):
        chat.deny(None)
        shim(verdict, "guard.sh")
    session = look()
    assert (blamed(session), kinds(session)[0]) == ([(None, "unknown")], "lockout")


def test_a_log_that_is_read_late_withdraws_an_inference(claude, chat, shim, look):
    write(claude / "settings.json", {"hooks": guard("guard.sh")})
    chat.deny(None)
    assert blamed(look()) == [("guard.sh", "inferred")]
    shim("pass", "guard.sh")
    assert blamed(look()) == [(None, "unknown")]


def test_bypasses_in_a_log_do_not_hide_a_lockout(claude, chat, shim, look):
    write(claude / "settings.json", {"hooks": guard("guard.sh")})
    for verdict in ("block", "bypassed", "bypassed", "bypassed"):
        chat.deny("guard.sh")
        shim(verdict, "guard.sh")
    chat.call()
    shim("bypassed", "guard.sh")
    session = look()
    assert (kinds(session)[0], session.gates[0].streak, session.gates[0].last_bypass) == ("lockout", 4, 0)


def test_bypasses_in_a_log_do_not_hide_a_storm(claude, chat, shim, look):
    write(claude / "settings.json", {"hooks": hooks("Stop", "review.sh")})
    for verdict in ("block", "bypassed", "bypassed", "bypassed"):
        chat.say().user("Stop hook feedback:\n[review.sh]: No", isMeta=True)
        shim(verdict, "review.sh", "Stop")
    session = look()
    assert (kinds(session)[0], session.gates[0].streak) == ("stop-storm", 4)


def test_a_bypass_of_the_next_call_ends_the_streak(claude, chat, shim, look):
    write(claude / "settings.json", {"hooks": guard("guard.sh")})
    chat.deny("guard.sh")
    shim("block", "guard.sh")
    chat.call()
    shim("bypassed", "guard.sh")
    assert look().gates[0].streak == 0


def test_one_command_in_several_files_has_a_definition_and_policy_wins(paths, claude, chat, engines):
    source = write(claude / "settings.json", {"hooks": guard("guard.sh")})
    markdown(claude / "skills/a/SKILL.md", guard("guard.sh"))
    markdown(claude / "agents/b.md", guard("guard.sh"))
    chat.deny("guard.sh")
    assert engines().refresh().sessions[0].gates[0].definition.source == str(source)
    markdown(paths.managed_dir / ".claude/skills/c/SKILL.md", guard("guard.sh"))
    chat.deny("guard.sh")
    assert engines().refresh().sessions[0].gates[0].definition.scope == "managed"


@pytest.mark.parametrize("evidence", ["name", "crash", "log"])
@pytest.mark.parametrize("newer", [GUARD, NEWER])
@pytest.mark.parametrize("deleted", [True, False])
def test_a_session_keeps_its_plugins_old_version(claude, chat, live, shim, look, evidence, newer, deleted):
    old = install(claude, "kit", "1.0", guard(GUARD))
    install(claude, "kit", "1.1", guard(newer))
    if deleted:
        shutil.rmtree(old)
    name = GUARD.replace("${CLAUDE_PLUGIN_ROOT}", str(old)) if evidence == "name" else GUARD
    chat.deny(name, f"python3: can't open file '{old}/hooks/guard.py'" if evidence == "crash" else "No")
    if evidence == "log":
        shim("block", GUARD, root=old)
    (gate,) = look().gates
    hook = gate.definition
    assert (hook.command, hook.plugin_root, hook.plugin_versions) == (GUARD, str(old), str(old.parent))
    assert (hook.resolved, hook.scope, gate.blocks) == (f'python3 "{old}/hooks/guard.py"', "plugin", 1)


def test_a_command_that_only_the_old_version_has_shows_which_runs(claude, chat, live, look):
    old = install(claude, "kit", "1.0", guard(GUARD))
    install(claude, "kit", "1.1", guard(NEWER))
    chat.deny(GUARD)
    assert [gate.definition.plugin_root for gate in look().gates] == [str(old)]


@pytest.mark.parametrize("deleted", [True, False])
def test_a_hook_that_an_update_dropped_stays_a_suspect(claude, chat, live, look, deleted):
    write(claude / "settings.json", {"hooks": guard("innocent.sh")})
    old = install(claude, "kit", "1.0", guard(GUARD))
    install(claude, "kit", "1.1", {})
    listing = claude / "plugins/installed_plugins.json"
    listing.write_text(listing.read_text().replace('"lastUpdated": "20', '"lastUpdated": "21'))
    if deleted:
        shutil.rmtree(old)
    chat.deny(None)
    assert blamed(look()) == [(None, "unknown")]


def test_one_incident_across_projects_and_versions_and_another_for_another_plugin(claude, engines):
    command = GUARD + " $CLAUDE_PROJECT_DIR"
    roots = [install(claude, *which, guard(command)) for which in (("kit", "1.0"), ("kit", "1.1"), ("other", "1.0"))]
    for number, root in enumerate(roots):
        chat = Transcript(claude, f"/home/dev/{number}").prompt()
        for _ in range(3):
            chat.deny(command.replace("${CLAUDE_PLUGIN_ROOT}", str(root)))
    snapshot = engines().refresh()
    assert [len(incident.sessions) for incident in snapshot.incidents if incident.kind == "lockout"] == [2, 1]
    assert [len(row.members) for row in snapshot.gates] == [2, 1]


def test_the_log_tells_apart_two_plugins_with_one_command(claude, chat, live, shim, look):
    guilty, innocent = (install(claude, name, "1", guard(GUARD)) for name in ("a", "b"))
    for _ in range(3):
        chat.deny(GUARD)
    session = look()
    assert (session.gates[0].definition, session.findings[0].command.split()[1]) == (None, "test-gate")
    assert "With the shim installed" in session.findings[0].action
    chat.deny(GUARD)
    shim("block", GUARD, root=guilty)
    shim("pass", GUARD, root=innocent)
    assert [(gate.definition.plugin, gate.streak) for gate in look().gates] == [("a@market", 4), ("b@market", 0)]


def test_no_bypass_is_advised_for_a_hook_that_no_file_defines(chat, live, look):
    chat.deny("/opt/policy.sh").deny("/opt/policy.sh").deny("/opt/policy.sh")
    lockout = look().findings[0]
    assert lockout.command == "" and "organisation" in lockout.action


def test_a_goal_has_its_own_way_out(chat, live, look):
    for _ in range(3):
        chat.say().attach("goal_status", met=False, condition="Tests pass", reason="They fail")
    storm = look('[[gate]]\nmatch = "/goal"\nexpected = false').findings[0]
    assert storm.command == "" and "/goal clear" in storm.action


def test_the_shim_check_is_known_and_never_inferred(claude, chat, live, look):
    entry = shim_check_entry()
    write(claude / "settings.json", {"hooks": guard(entry)})
    for _ in range(3):
        chat.deny(" ".join([entry["command"], *entry["args"]]), "The shim is missing")
    chat.deny(None)
    session = look()
    assert blamed(session) == [(SHIM_CHECK, "named"), (None, "unknown")]
    assert session.findings[0].command == "gatewatch install" and "container" in session.findings[0].action


@pytest.mark.parametrize("checked", [True, False])
def test_a_lost_shim_is_not_blamed_on_the_hooks_behind_it(claude, chat, live, look, checked):
    error = f"/bin/sh: 1: {claude}/gatewatch/shim.sh: not found"
    fields = {"hookEvent": "PreToolUse", "command": "guard.sh", "exitCode": 127, "stderr": error}
    for _ in range(4):
        chat.call().attach("hook_non_blocking_error", toolUseID=chat.last_call, **fields)
        chat.result(f"PreToolUse:Bash hook error: [{SHIM_CHECK}]: Missing" if checked else "Done", error=checked)
    findings = [(each.kind, each.command) for each in look().findings if each.severity != "hint"]
    assert findings == [("lockout" if checked else "broken-hook", "gatewatch install")]


def test_a_secret_in_a_command_or_a_name_reaches_no_gate_or_key(claude, chat, live, engines):
    secret = "ghp_" + "a1B2c3" * 6
    write(claude / "settings.json", {"hooks": guard(f"check --token {secret}")})
    chat.deny(None).deny(None).deny(None).register(live, name="x " * 30 + secret)
    snapshot = engines().refresh()
    (session,), (incident,), (row,) = snapshot.sessions, snapshot.incidents, snapshot.gates
    (gate,) = session.gates
    assert gate.definition and secret[:10] not in repr((gate.hook, gate.label, row.key, incident.key, session.name))
