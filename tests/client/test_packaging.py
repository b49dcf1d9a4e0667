"""A wheel, and an install from git, run outside the checkout. These need the package index, as the clients do."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.rig import wait_for
from tests.support.scratch import RECORDINGS, REPOSITORY

pytestmark = pytest.mark.client

# Read before the scratch fixture empties the environment: pip needs this machine's way to its index.
PIP_ENV = dict(os.environ)


def build(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=PIP_ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def install_and_run(requirement, scratch):
    build(sys.executable, "-m", "venv", "env", cwd=scratch)
    build("env/bin/pip", "install", "--quiet", requirement, cwd=scratch)
    command = [scratch / "env/bin/gatewatch", "--claude-dir", RECORDINGS / "claude-code/2.1.358/lockout"]
    status = subprocess.run([*command, "status", "--all", "--json"], cwd=scratch, capture_output=True, check=True)
    assert json.loads(status.stdout)["sessions"][0]["findings"][0]["kind"] == "lockout"
    tmux = ["tmux", "-f", "/dev/null", "-S", str(scratch / "tmux")]
    subprocess.run([*tmux, "new-session", "-d", "-x", "100", "-y", "30", *command[:1]], cwd=scratch, check=True)
    try:
        assert wait_for(
            lambda: b"Sessions" in subprocess.run([*tmux, "capture-pane", "-p"], capture_output=True).stdout
        )
    finally:
        subprocess.run([*tmux, "kill-server"])


def test_a_wheel_built_from_the_sdist(scratch):
    build("git", "clone", "--quiet", REPOSITORY, "clone", cwd=scratch)
    build(sys.executable, "-m", "build", "--outdir", "dist", "clone", cwd=scratch)
    (wheel,) = scratch.glob("dist/*.whl")
    tracked = build("git", "ls-files", "gatewatch", "collectors", "tui", "themes", cwd=scratch / "clone").split()
    sources = {f"gatewatch/{name.removeprefix('gatewatch/')}" for name in tracked if "." in name}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == sources
    install_and_run(wheel, scratch)


def test_an_install_from_the_git_url(scratch):
    install_and_run(f"git+{REPOSITORY.as_uri()}", scratch)
