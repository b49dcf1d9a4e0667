"""Two gatewatches on one config folder. A side's data folder is out of sight while the other side acts."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from gatewatch.agents.claude.shim.files import PREFIX, write_scripts
from gatewatch.collectors.own_hooks import is_own_hook, wake_command
from gatewatch.config.load import load_config
from gatewatch.control import requests
from gatewatch.control.actions import plan_bypass, plan_end_turn, plan_install, plan_revoke, plan_uninstall
from gatewatch.control.execute import execute
from gatewatch.control.shim.served import read_script, serving
from gatewatch.errors import GatewatchError
from gatewatch.hosts.planning import plan_of
from tests.agents.claude.test_install import GUARD, check, dev_container, problems, registered
from tests.support.containers import contained, need_namespaces
from tests.support.machines import add_to_config
from tests.support.scratch import GATEWATCH

GATE = "PreToolUse 0"
HOSTS_SHIM = "/home/no-such-user/.claude/gatewatch/shim.sh"


@pytest.fixture(autouse=True)
def guarded(bench):
    bench.hooks(PreToolUse=[GUARD])


@pytest.fixture
def other_side(bench, scratch):
    """Within it, the bench is the other gatewatch."""
    theirs = replace(bench.paths, data_dir=scratch / "it's theirs/gatewatch", state_dir=scratch / "their state")

    def swap(leaving, coming):
        if leaving.data_dir.exists():
            leaving.data_dir.rename(leaving.data_dir.with_name("away"))
        if coming.data_dir.with_name("away").exists():
            coming.data_dir.with_name("away").rename(coming.data_dir)
        bench.paths = coming

    @contextmanager
    def visit():
        swap(ours := bench.paths, theirs)
        yield theirs
        swap(theirs, ours)

    return visit


def install(bench):
    bench.do(plan_of, requests.Install())


def shared_files(bench):
    return {path: path.read_bytes() for path in (bench.user_settings, *bench.shim.parent.glob("*")) if path.exists()}


def offers(bench):
    session = bench.session("one")
    bench.context().driver(session).add_offers(session)
    return session.offers | session.gates[0].offers


def name_prefix(bench, prefix):
    settings = json.loads(bench.user_settings.read_text())
    settings["env"][PREFIX] = str(prefix)
    bench.user_settings.write_text(json.dumps(settings))


def at_another_path(bench, other_side):
    with other_side():
        install(bench)
    name_prefix(bench, HOSTS_SHIM)


def with_its_data_in_sight(bench, other_side):
    with other_side() as theirs:
        bench.install()
    theirs.data_dir.with_name("away").rename(theirs.data_dir)


def of_another_version(bench, other_side):
    with other_side():
        install(bench)
    bench.shim.write_text(bench.shim.read_text() + "# Newer.\n")


def with_another_bash(bench, other_side):
    with other_side():
        install(bench)
    bench.shim.write_text(bench.shim.read_text().replace("/bin/bash", "/nowhere/bash", 1))


CLASHES = [at_another_path, with_its_data_in_sight, of_another_version, with_another_bash]


def test_one_shim_serves_each_side_with_its_own_grants_and_log(bench, other_side):
    with other_side():
        install(bench)
        bench.bypass(GATE, "two")
    settings = bench.user_settings.read_bytes()
    assert (problems(bench), len(bench.session("one").gates)) == ([], 1)
    bench.bypass(GATE, "one")
    assert [bench.call(GUARD, session=name).returncode for name in ("one", "two")] == [0, 2]
    assert (problems(bench), bench.user_settings.read_bytes()) == ([], settings)
    with other_side():
        assert (problems(bench), bench.log()) == ([], [])
        assert [bench.call(GUARD, session=name).returncode for name in ("one", "two")] == [2, 0]


def test_a_side_with_neither_data_folder_keeps_its_guards(bench, other_side):
    with other_side():
        install(bench)
    bench.bypass(GATE)
    shutil.rmtree(bench.paths.data_dir)
    assert (check(bench).returncode, bench.call(GUARD).returncode) == (0, 2)


def test_the_other_sides_path_is_kept_where_it_leads_to_the_same_folder(bench, other_side, scratch):
    with other_side():
        install(bench)
    (scratch / "ann").symlink_to(bench.user_settings.parent)
    name_prefix(bench, named := scratch / "ann/gatewatch/shim.sh")
    install(bench)
    assert (json.loads(bench.user_settings.read_text())["env"][PREFIX], problems(bench)) == (str(named), [])
    bench.bypass(GATE)
    assert bench.call(GUARD).returncode == 0


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("clash", CLASHES)
def test_only_install_displaces_another_side_and_it_says_so(bench, other_side, clash):
    clash(bench, other_side)
    before, offered = shared_files(bench), offers(bench)
    assert offered["bypass"] == ""
    assert all("needs the shim" in offered[action] for action in ("bypass-call", "end-turn", "note", "install"))
    assert any(offered["note"].partition(", and ")[2] in text for text in problems(bench))
    with pytest.raises(GatewatchError, match="needs the shim"):
        plan_end_turn(bench.context(), "one")
    assert "another machine" in plan_bypass(bench.context(), [("one", GATE)]).reach[-1]
    grant = bench.bypass(GATE)
    assert GUARD not in bench.settings.read_text()
    bench.do(plan_revoke, [grant])
    assert "The shim stays" in bench.do(plan_uninstall).message
    assert (shared_files(bench), GUARD in bench.settings.read_text()) == (before, True)

    assert "displaces" in plan_install(bench.context()).warnings[0]
    install(bench)
    bench.bypass(GATE, once=True)
    assert (bench.call(GUARD).returncode, problems(bench)) == (0, [])


def test_a_bypass_file_is_preferred_to_taking_the_hook_out(bench, other_side):
    at_another_path(bench, other_side)
    add_to_config(bench.paths, '[[gate]]\nmatch = "exit 2"\ntoken = ".claude/pass"')
    bench.config, token = load_config(bench.paths.config_file), bench.project / ".claude/pass"
    before = shared_files(bench), bench.settings.read_bytes()
    assert f"reads {token} from a container" in plan_bypass(bench.context(), [("one", GATE)]).reach[-1]
    bench.bypass(GATE)
    assert token.exists() and (shared_files(bench), bench.settings.read_bytes()) == before


def test_the_alarm_for_another_sides_path_advises_the_mount(bench, other_side):
    at_another_path(bench, other_side)
    [alarm] = bench.context().snapshot.notices
    assert f"mount {bench.shim.parent} here at {HOSTS_SHIM.removesuffix('/shim.sh')}" in alarm.text


@pytest.mark.parametrize("planner", [plan_install, lambda context: plan_bypass(context, [("one", GATE)])])
def test_a_plan_is_dropped_if_the_other_side_installs_while_it_waits(bench, other_side, planner):
    plan = planner(context := bench.context())
    at_another_path(bench, other_side)
    before = shared_files(bench)
    with pytest.raises(GatewatchError, match="another"):
        execute(context, plan)
    assert shared_files(bench) == before


@pytest.mark.parametrize("sign", [lambda bench: registered(bench, pidDomain="linux:0f:pid:[1]"), dev_container])
def test_no_action_installs_the_shim_where_a_container_may_lack_it(bench, sign):
    sign(bench)
    assert "gatewatch install" in offers(bench)["end-turn"]
    bench.do(plan_revoke, [bench.bypass(GATE)])
    assert shared_files(bench) == {}
    install(bench)
    assert offers(bench)["end-turn"] == ""


def test_a_mounted_config_folder_is_a_sign_of_a_host(paths, scratch):
    need_namespaces()
    for folder in (hosts := scratch / "hosts", paths.claude_dirs[0]):
        folder.mkdir(exist_ok=True)
    command = [*contained(mounts={paths.claude_dirs[0]: hosts}), *GATEWATCH, "doctor"]
    assert "is mounted from elsewhere" in subprocess.run(command, capture_output=True, text=True).stdout


def test_each_side_uninstalls_its_own_and_the_last_one_the_shim(bench, other_side):
    bench.user_settings.write_text("{}")
    with other_side():
        install(bench)
    theirs = shared_files(bench)
    install(bench)
    bench.do(plan_uninstall)
    assert shared_files(bench) == theirs
    with other_side():
        bench.do(plan_uninstall)
    assert json.loads(bench.user_settings.read_text()) == {}


def test_the_shim_of_a_side_that_is_gone_can_be_taken_out(bench, other_side):
    with other_side():
        install(bench)
    assert "delete the script" in bench.do(plan_uninstall).message
    bench.shim.unlink()
    bench.do(plan_uninstall)
    assert (PREFIX in json.loads(bench.user_settings.read_text())["env"], check(bench).returncode) == (False, 0)


@pytest.mark.parametrize("old_data", ["kept", "moved"])
def test_install_follows_a_changed_data_folder(bench, scratch, old_data):
    install(bench)
    (new := scratch / "new/gatewatch").parent.mkdir()
    if old_data == "moved":
        bench.paths.data_dir.rename(new)
    bench.paths = replace(bench.paths, data_dir=new)
    install(bench)
    assert read_script(bench.shim).folders == (str(new),)


def test_the_released_shim_is_used_where_it_is_if_a_container_may_share_the_settings(bench):
    write_scripts(bench.paths)
    bench.shim = bench.paths.data_dir / "shim.sh"
    bench.user_settings.write_text(before := json.dumps({"env": {PREFIX: str(bench.shim)}}))
    dev_container(bench)
    bench.bypass(GATE)
    assert (bench.call(GUARD).returncode, bench.user_settings.read_text()) == (0, before)


def test_any_data_folder_is_read_back_as_it_was_written(bench):
    bench.install()
    folders = ("/a b/it's", '/new\nline/gw_dir="$x"\\', "/café")
    bench.shim.write_bytes(serving(bench.shim.read_bytes(), folders))
    assert (read_script(bench.shim).folders, check(bench).returncode) == (folders, 0)


def test_another_sides_hook_counts_as_a_users_where_its_script_is_there(paths, scratch):
    command = wake_command(theirs := scratch / "their data/gatewatch", "")
    assert is_own_hook(paths.data_dir, command) and not is_own_hook(paths.data_dir, f"{command}; ./guard.sh")
    theirs.mkdir(parents=True)
    (theirs / "wake.sh").touch()
    assert not is_own_hook(paths.data_dir, command)
