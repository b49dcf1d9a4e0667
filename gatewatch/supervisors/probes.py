"""Asks a daemon whether it is well.

Without `ping`, a deadlocked listener still reads as up on another host, behind a proxy, and on macOS until its queue is
full.
"""

import contextlib
import errno
import os
import socket
import stat
import threading
import time
from collections.abc import Callable

import psutil
from msgspec import Struct
from msgspec.structs import replace

from gatewatch.config.supervisors import SupervisorConfig, expand_path
from gatewatch.masking import mask
from gatewatch.model.supervisors import Health
from gatewatch.supervisors import sockets
from gatewatch.supervisors.commands import run_briefly
from gatewatch.system.liveness import began_by, start_time
from gatewatch.system.processes import program_name
from gatewatch.text import one_line

_POLL_SECONDS = 0.05


class ProbeResult(Struct, frozen=True):
    health: Health
    detail: str
    pid: int | None = None
    """The process that holds the address, or that the pid file names."""
    pid_started: float = 0.0
    asked: float = 0.0
    answered: float = 0.0


def probe(config: SupervisorConfig) -> ProbeResult:
    """Never raises, and never takes much longer than the timeout."""
    asked, found = time.time(), []
    # On a thread of its own, since neither a name lookup nor a trickling answer obeys a socket's timeout.
    worker = threading.Thread(target=lambda: found.append(_examine(config)), daemon=True)
    worker.start()
    worker.join(config.timeout + 3)
    reading = found[0] if found else _silent(config)
    return replace(reading, detail=one_line(mask(reading.detail), 300), asked=asked, answered=time.time())


def _examine(config: SupervisorConfig) -> ProbeResult:
    try:
        reading = _PROBES[config.probe_kind](config)
        if reading.pid is None and config.pidfile:
            reading = replace(reading, pid=read_pid_file(config.pidfile).pid)
    except (OSError, ValueError) as error:
        return ProbeResult("unknown", f"the probe cannot run: {error}")
    return _with_process(reading) if reading.pid else reading


def _with_process(reading: ProbeResult) -> ProbeResult:
    try:
        process = psutil.Process(reading.pid)
        reading, stopped = replace(reading, pid_started=start_time(process)), process.status() == "stopped"
    except psutil.Error:
        return replace(reading, pid=None)
    return replace(reading, health="hung", detail=f"pid {reading.pid} is stopped") if stopped else reading


def _silent(config: SupervisorConfig, pid: int | None = None) -> ProbeResult:
    return ProbeResult("hung", f"no answer in {config.timeout:g} s", pid)


def _expanded(path: str) -> str:
    expanded = expand_path(path)
    if not expanded.startswith(("/", "@")):
        raise ValueError(f"{path} is not an absolute path here; is its variable set?")
    return expanded


def _unix(config: SupervisorConfig) -> ProbeResult:
    path = _expanded(config.probe_target)
    deadline = time.monotonic() + config.timeout
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(config.timeout)
        while (code := connection.connect_ex("\0" + path[1:] if path[0] == "@" else path)) == errno.EAGAIN:
            if time.monotonic() > deadline:
                return ProbeResult("hung", "its queue of connections is full", sockets.unix_path_holder(path))
            time.sleep(_POLL_SECONDS)
        if code in (errno.ENOENT, errno.ENOTDIR):
            return ProbeResult("down", "its socket does not exist")
        if code in (errno.ECONNREFUSED, errno.ENOTSOCK):
            return ProbeResult("down", "nothing listens on its socket")
        if code:
            raise OSError(code, os.strerror(code), path)
        return _converse(config, connection, sockets.unix_holder(connection))


def _connected(config: SupervisorConfig, talk: Callable[[socket.socket, int | None], ProbeResult]) -> ProbeResult:
    host, port = config.address()
    try:
        connection = socket.create_connection((host, port), config.timeout)
    except TimeoutError:
        return _silent(config, sockets.port_holder(str(socket.getaddrinfo(host, port)[0][4][0]), port))
    except ConnectionRefusedError:
        return ProbeResult("down", f"nothing listens on port {port}")
    except OSError as error:
        return ProbeResult("down", f"{host} cannot be reached ({error.strerror})")
    with connection:
        try:
            peer = connection.getpeername()[0]
        except OSError:
            return ProbeResult("down", "it reset the connection")
        return talk(connection, sockets.port_holder(peer, port))


def _tcp(config: SupervisorConfig) -> ProbeResult:
    return _connected(config, lambda connection, pid: _converse(config, connection, pid))


def _converse(config: SupervisorConfig, connection: socket.socket, pid: int | None) -> ProbeResult:
    """The kernel completes a connection for any listener, so connecting alone proves little."""
    if pid and (process := _with_process(ProbeResult("up", "", pid))).health == "hung":
        return process
    return _ping(config, connection, pid) if config.ping else _await_accept(config, connection, pid)


def _ping(config: SupervisorConfig, connection: socket.socket, pid: int | None) -> ProbeResult:
    try:
        connection.sendall(config.ping.removesuffix("\n").encode() + b"\n")
        if connection.recv(4096):
            return ProbeResult("up", "it answers the ping", pid)
    except TimeoutError:
        return _silent(config, pid)
    except ConnectionError:
        pass
    return ProbeResult("hung", "it hangs up on the ping", pid)


def _await_accept(config: SupervisorConfig, connection: socket.socket, pid: int | None) -> ProbeResult:
    deadline = time.monotonic() + config.timeout
    connection.settimeout(_POLL_SECONDS)
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
    while time.monotonic() < deadline:
        try:
            connection.recv(4096)
        except TimeoutError:
            if sockets.still_queued(connection):
                continue
        except ConnectionError:
            pass
        return ProbeResult("up", "it takes connections", pid)
    return ProbeResult("hung", f"it took no connection in {config.timeout:g} s", pid)


def _http(config: SupervisorConfig) -> ProbeResult:
    return _connected(config, lambda connection, pid: _get(config, connection, pid))


def _get(config: SupervisorConfig, connection: socket.socket, pid: int | None) -> ProbeResult:
    """No proxy is used and no redirect followed, so only the configured address is ever asked."""
    import http.client
    import ssl
    from urllib.parse import quote, urlsplit

    url, (host, port) = urlsplit(config.probe), config.address()
    target = quote((url.path or "/") + ("?" + url.query if url.query else ""), safe="/?&=%:+,;@")
    with contextlib.closing(http.client.HTTPConnection(host, port)) as client:
        try:
            secure = url.scheme == "https"
            client.sock = (
                ssl.create_default_context().wrap_socket(connection, server_hostname=host) if secure else connection
            )
            client.request("GET", target, headers={"Connection": "close"})
            with client.getresponse() as response:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    response.read1(65536)  # An unread body would reset the connection, which daemons log.
                return ProbeResult("up" if response.status < 400 else "down", f"it answers HTTP {response.status}", pid)
        except TimeoutError:
            return _silent(config, pid)
        except ssl.SSLCertVerificationError as error:
            return ProbeResult("unknown", f"its certificate is not trusted ({error.verify_message})", pid)
        except (OSError, http.client.HTTPException) as error:
            return ProbeResult("down", f"it gives no HTTP answer ({type(error).__name__})", pid)


def read_pid_file(path: str) -> ProbeResult:
    try:
        with open(os.open(_expanded(path), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            facts = os.fstat(file.fileno())
            words = file.read(64).split() if stat.S_ISREG(facts.st_mode) else []
    except (FileNotFoundError, NotADirectoryError):
        return ProbeResult("down", "its pid file does not exist")
    if not words or not words[0].isdigit() or not 1 < int(words[0]) < 2**31:
        return ProbeResult("down", "its pid file holds no pid")
    pid = int(words[0])
    try:
        process = psutil.Process(pid)
        if process.status() == "zombie":
            raise psutil.NoSuchProcess(pid)
        if not began_by(process, facts.st_mtime):
            return ProbeResult("down", f"its pid file is stale: pid {pid} is now another process")
        return ProbeResult("up", f"pid {pid} ({program_name(process) or 'name unknown'}) runs", pid)
    except psutil.NoSuchProcess:
        return ProbeResult("down", f"pid {pid} is gone")
    except psutil.AccessDenied:
        return ProbeResult("unknown", f"pid {pid} may not be examined")


def _exec(config: SupervisorConfig) -> ProbeResult:
    status, output = run_briefly(config, config.probe_target, config.timeout)
    if status is None:
        return _silent(config)
    detail = f"its probe exits {status}" + (f": {output.splitlines()[-1]}" if output else "")
    # The shell's 126 and 127 mean that the probe itself did not run, which says nothing of the daemon.
    return ProbeResult("up" if status == 0 else "unknown" if status in (126, 127) else "down", detail)


_PROBES: dict[str, Callable[[SupervisorConfig], ProbeResult]] = {
    "unix": _unix,
    "tcp": _tcp,
    "http": _http,
    "pidfile": lambda config: read_pid_file(config.probe_target),
    "exec": _exec,
}
