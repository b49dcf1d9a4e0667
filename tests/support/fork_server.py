"""Loads gatewatch once, then runs each command that `forks.py` sends in a process forked from this one."""

import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import time

import gatewatch
from gatewatch.text import lazy_pattern
from tests.support.no_sync import skip_syncs

_NOT_LOADED = ("gatewatch.tui", "gatewatch.themes", "gatewatch.overnight")


def load():
    def load_package(package):
        for _, name, is_package in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if name not in _NOT_LOADED and not name.endswith("__main__"):
                module = importlib.import_module(name)
                if is_package:
                    load_package(module)

    load_package(gatewatch)
    skip_syncs()
    lazy = type(lazy_pattern(""))
    for each in gc.get_objects():
        if type(each) is lazy:
            each.pattern  # noqa: B018  Compiles it.
    gc.freeze()


def serve(line):
    """Returns only in a forked process, with its order and its three streams."""
    while True:
        data, descriptors, _, _ = socket.recv_fds(line, 1 << 20, 4)
        if not data:
            os._exit(0)
        *streams, verdict = descriptors
        if not (child := os.fork()):
            os.close(verdict)
            return json.loads(data), streams
        for stream in streams:
            os.close(stream)
        os.write(verdict, b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os.close(verdict)


def become(order, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(order["folder"])
    os.environ.clear()
    os.environ.update(order["env"])
    time.tzset()
    signal.alarm(order["seconds"])
    sys.argv[1:] = order["arguments"]


if __name__ == "__main__":
    load()
    with socket.socket(fileno=int(sys.argv[1])) as line:
        become(*serve(line))
    sys.modules["gatewatch.cli.main"].main()
