"""Runs a command of gatewatch in a process of its own, without the start of an interpreter, which is most of its cost.

With `pytest --no-shortcuts`, and on other systems than Linux, each command starts as the operator's does.
"""

import io
import json
import os
import selectors
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")
_LONGEST_ORDER = 100_000


class Forks:
    def __init__(self):
        self.enabled = False
        self._busy, self._server, self._line = threading.Lock(), None, None

    def run(self, arguments, env, stdin, seconds):
        """The exit status and both outputs, or None if only a new interpreter will do."""
        at_start = {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
        order = json.dumps({"arguments": arguments, "env": dict(env), "folder": os.getcwd(), "seconds": seconds})
        usual = at_start == {"LANG": "C.UTF-8"} and len(order) < _LONGEST_ORDER
        if not (self.enabled and usual and self._busy.acquire(blocking=False)):
            return None
        try:
            return self._run(order.encode(), stdin.encode(), seconds)
        except BaseException:
            self.close()  # It may still be waiting for this command.
            raise
        finally:
            self._busy.release()

    def close(self):
        if self._server:
            self._line.close()
            self._server.kill()
            self._server.communicate()
            self._server = None

    def _start(self):
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-m", "tests.support.fork_server", str(theirs.fileno())],
                cwd=Path(__file__).parents[2],
                env={"LANG": "C.UTF-8", "HOME": os.devnull},
                stdin=subprocess.PIPE,  # Python learns at its start what kind of file each stream is.
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )

    def _run(self, order, stdin, seconds):
        if not self._server:
            self._start()
        (given, feed), *results = (os.pipe() for _ in range(4))
        theirs = [given, *(end for _, end in results)]
        socket.send_fds(self._line, [order], theirs)
        for end in theirs:
            os.close(end)
        threading.Thread(target=_write, args=(feed, stdin), daemon=True).start()
        out, err, status = _read_all([end for end, _ in results], seconds)
        assert status, self._server.communicate()[1].decode()
        return int(status), out, err


def _write(end, data):
    with suppress(BrokenPipeError), open(end, "wb") as pipe:
        pipe.write(data)


def _read_all(ends, seconds):
    """As `subprocess.run` does, it waits for every process that has inherited one of them."""
    heard, deadline = {end: io.BytesIO() for end in ends}, time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        for end in ends:
            selector.register(end, selectors.EVENT_READ)
        while selector.get_map():
            ready = selector.select(deadline - time.monotonic())
            assert ready, "The command has not closed its output in time"
            for key, _ in ready:
                if not heard[key.fd].write(os.read(key.fd, 1 << 16)):
                    os.close(selector.unregister(key.fd).fd)
    return [io.TextIOWrapper(io.BytesIO(each.getvalue()), "utf-8").read() for each in heard.values()]


forks = Forks()
