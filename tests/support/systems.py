"""Marks for the tests that hold only on Linux."""

import sys

import pytest


def linux_only(reason):
    return pytest.mark.skipif(sys.platform != "linux", reason=reason)


reads_a_shells_environment = linux_only("macOS hides the environment of its own /bin/sh")
names_python_codex = linux_only("macOS does not name a process after the link that started it")
