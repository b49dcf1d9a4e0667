"""Runs one hook's program, for any client. The hook has its usual side effects; no tool runs."""

import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import NamedTuple

from gatewatch.agents.registry import AGENTS
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.system.files import explain
from gatewatch.system.liveness import running
from gatewatch.system.processes import environment

DEFAULT_TIMEOUT = 600.0
LONGEST_OUTPUT = 16 << 20
TICK = 0.01
STOP: ContextVar[threading.Event | None] = ContextVar("STOP", default=None)
"""Setting the event ends the hook that this thread runs."""


class Ran(NamedTuple):
    seconds: float
    status: int | None = None
    """None if it did not end by itself, or is no program."""
    output: str = ""
    errors: str = ""
    failure: str = ""
    """Why it gave no answer."""
    timed_out: bool = False

    @classmethod
    def too_long(cls, timeout: float, output: str = "", errors: str = "") -> "Ran":
        return cls(timeout, None, output, errors, f"it timed out after {timeout:g} s", True)


def live_environment(session: Session) -> dict[str, str]:
    """Empty if the client has gone, or does not show it."""
    client = running(session.process.pid, session.process.started) if session.process else None
    return environment(client) if client else {}


def client_environment(session: Session) -> dict[str, str]:
    """Or else gatewatch's own, less what ties that to some other session."""
    foreign = {name for agent in AGENTS for name in (*agent.session_env, agent.pid_env, agent.shell_env)}
    return live_environment(session) or {name: value for name, value in os.environ.items() if name not in foreign}


def check_not_stopped() -> None:
    """The main thread ends before Python waits for the others, so a hook that hangs never holds up an exit."""
    if ((stop := STOP.get()) and stop.is_set()) or not threading.main_thread().is_alive():
        raise GatewatchError("it was stopped before the hook had answered")


def run_program(
    command: list[str],
    data: bytes,
    cwd: str,
    env: dict[str, str],
    timeout: float,
    *,
    sockets: bool,
    linger: float | None,
) -> Ran:
    """`linger` is how long the client still reads, once the hook has exited, from streams that its children hold.

    With None it reads until they close, and the timeout runs on.
    """
    began = time.monotonic()
    with ExitStack() as opened:
        with ExitStack() as lent:
            ours, theirs = [], []
            for number in range(3):
                ends = [end.detach() for end in socket.socketpair()] if sockets else list(os.pipe())
                theirs.append(ends.pop(bool(number)))
                lent.callback(os.close, theirs[-1])
                os.set_blocking(ends[0], False)
                ours.append(opened.enter_context(open(ends[0], "rb" if number else "wb", buffering=0)))
            try:
                process = subprocess.Popen(
                    command, stdin=theirs[0], stdout=theirs[1], stderr=theirs[2], env=env, cwd=cwd,
                    start_new_session=True,
                )  # fmt: skip
            except (OSError, ValueError) as error:
                return Ran(time.monotonic() - began, failure=f"it could not be started ({explain(error)})")
        selector = opened.enter_context(selectors.DefaultSelector())
        read = bytearray(), bytearray()
        selector.register(ours[0], selectors.EVENT_WRITE)
        selector.register(ours[1], selectors.EVENT_READ, read[0])
        selector.register(ours[2], selectors.EVENT_READ, read[1])
        unsent, exited, answered = memoryview(data), 0.0, False
        try:
            while not answered and (exited or time.monotonic() < began + timeout):
                check_not_stopped()
                for key, _ in selector.select(TICK):
                    if key.data is None:
                        unsent = _send(key.fd, unsent)
                    if not (unsent if key.data is None else _receive(key.fd, key.data)):
                        selector.unregister(key.fd)
                        next(end for end in ours if end is key.fileobj).close()
                if process.poll() is not None:
                    answered = ours[1].closed and ours[2].closed
                    if linger is not None:
                        exited = exited or time.monotonic()
                        answered = answered or time.monotonic() >= exited + linger
        finally:
            if not answered:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    output, errors = (each.decode(errors="replace") for each in read)
    if not answered:
        return Ran.too_long(timeout, output, errors)
    return Ran(time.monotonic() - began, process.returncode, output, errors)


def _send(stream: int, data: memoryview) -> memoryview:
    """What is left to send. A hook need not read its input."""
    try:
        return data[os.write(stream, data[: 1 << 16]) :]
    except BlockingIOError:
        return data
    except OSError:
        return data[:0]


def _receive(stream: int, read: bytearray) -> bool:
    """Whether the stream is still open."""
    chunk = os.read(stream, 1 << 16)
    read += chunk[: LONGEST_OUTPUT - len(read)]
    return bool(chunk)
