import os

import pytest

from gatewatch.errors import GatewatchError
from gatewatch.system import service_units
from tests.support.scratch import run_gatewatch

# `bootout` returns at once, and the next two tries at `bootstrap` fail.
LAUNCHCTL = """#!/bin/sh
cd "${0%/*}"
echo "$1" >> asked
case $1 in
bootout) [ -e loaded ] || exit 3; rm loaded; touch going.1 going.2;;
bootstrap)
    [ -e refusal ] && { echo "Bootstrap failed: $(cat refusal): no" >&2; exit "$(cat refusal)"; }
    for left in going.*; do
        [ -e "$left" ] && { rm "$left"; echo 'Bootstrap failed: 5: Input/output error' >&2; exit 5; }
    done
    touch loaded;;
esac
"""


@pytest.fixture(autouse=True)
def launchd(scratch, monkeypatch):
    (folder := scratch / "bin").mkdir()
    (folder / "launchctl").write_text(LAUNCHCTL)
    (folder / "launchctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


def test_a_second_install_leaves_a_watcher(launchd):
    for _ in range(2):
        done = run_gatewatch("watch", "--install-unit", "--manager", "launchd")
        assert (done.returncode, (launchd / "loaded").exists()) == (0, True), done.stderr
    assert (launchd / "asked").read_text().count("bootstrap") == 4


def test_a_lasting_error_5_is_reported(paths, launchd, monkeypatch):
    monkeypatch.setattr(service_units, "_UNLOAD_SECONDS", 0)
    (launchd / "refusal").write_text("5")
    with pytest.raises(GatewatchError, match=r"guard is not loaded.*failed: 5.*launchctl enable"):
        service_units.activate(paths, "guard", "launchd")


def test_another_error_is_not_waited_out(paths, launchd):
    (launchd / "refusal").write_text("125")
    with pytest.raises(GatewatchError, match="failed: 125"):
        service_units.activate(paths, "guard", "launchd")
    assert (launchd / "asked").read_text().split() == ["bootout", "bootstrap"]
