"""A supervisor of the demo: `daemon.py serve FOLDER SOCKET`, and its hook's question, `daemon.py ask FOLDER SOCKET`.

It runs as a script, on the standard library alone, so that a hook call starts quickly.
"""

import fcntl
import os
import socket
import sys
import threading
from contextlib import suppress


def _leave_with_the_demo() -> None:
    try:
        with open("running") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
    finally:
        os._exit(0)


def serve(address: str) -> int:
    threading.Thread(target=_leave_with_the_demo, daemon=True).start()
    with suppress(FileNotFoundError):
        os.unlink(address)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(os.path.abspath(address))
        server.listen()
        print(f"Listening as pid {os.getpid()}", flush=True)
        while True:
            connection, _ = server.accept()
            with connection, suppress(OSError):
                connection.settimeout(1)
                connection.sendall(b"pong\n" if connection.recv(4096) == b"ping\n" else b"allow\n")


def ask(address: str) -> int:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(2)
        connection.connect(address)
        connection.sendall(b"may I?\n")
        return 0 if connection.recv(4096) == b"allow\n" else 1
    return 1


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    sys.exit((serve if sys.argv[1] == "serve" else ask)(sys.argv[3]))
