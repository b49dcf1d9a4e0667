"""A folder stands in for a container's root."""

import os
from pathlib import Path

import pytest

from gatewatch.system.file_view import OURS, FileView
from tests.support.systems import linux_only


@pytest.fixture
def root(scratch):
    (scratch / "root/etc").mkdir(parents=True)
    (scratch / "root/etc/hosts").write_text("theirs")
    return scratch / "root"


@pytest.mark.parametrize("target", ["/etc/hosts", "../../../../../../etc/hosts", "/link/../etc/hosts"])
def test_no_link_leads_out_of_the_root(root, target):
    (root / "link").symlink_to("/etc")
    (root / "settings.json").symlink_to(target)
    assert Path(FileView(str(root)).locate("/settings.json")).read_text() == "theirs"


@pytest.mark.parametrize("path", ["/loop", "relative", "/nul\0"])
def test_a_path_that_leads_nowhere(root, path):
    (root / "loop").symlink_to("/loop")
    view = FileView(str(root))
    assert (view.locate(path), view.shares(path)) == ("", False)


def test_without_a_root_only_shared_folders_are_read_and_nothing_is_written(scratch, root):
    (root / "out").symlink_to(scratch / "home")
    view = FileView("", (str(root),))
    assert view.locate(f"{root}/etc/hosts") == f"{root}/etc/hosts"
    assert [view.locate(path) for path in (f"{root}/out/x", f"{root}2/x", f"{root}/../home")] == ["", "", ""]
    assert not view.shares(f"{root}/etc/hosts")


def test_a_file_is_shared_only_with_its_folder(scratch, root):
    view = FileView(str(root))
    os.link(root / "etc/hosts", scratch / "hosts")
    assert view.shares("/etc/hosts", f"{root}/etc/hosts") and view.shares("/etc/new/file", f"{root}/etc/new/file")
    assert not view.shares("/etc/hosts", f"{scratch}/hosts")
    assert not view.shares("/etc/hosts") and not view.shares("/nowhere/at/all")


@linux_only("/proc is Linux's")
def test_our_own_root_shares_everything(scratch):
    assert FileView(f"/proc/{os.getpid()}/root").shares(f"{scratch}/not/yet")


def test_the_home_folder_is_the_clients(scratch):
    assert FileView("/proc/1/root", home="/home/node").expanduser("~/x") == "/home/node/x"
    assert (FileView("").expanduser("~/x"), OURS.expanduser("~/x")) == ("~/x", f"{scratch}/home/x")
