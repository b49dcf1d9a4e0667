"""A daemon for tests: `daemon.py serve|ask ADDRESS [MANNER]`. The address is a path or a loopback port."""

import os
import signal
import socket
import sys
import time

verb, address, manner = [*sys.argv[1:], "well"][:3]
family, place = (socket.AF_INET, ("127.0.0.1", int(address))) if address.isdigit() else (socket.AF_UNIX, address)
end = socket.socket(family)

if verb == "ask":
    end.settimeout(2)
    try:
        end.connect(place)
        end.sendall(b"may I?\n")
        sys.exit(0 if end.recv(100) else 1)
    except OSError:
        sys.exit(1)

home = os.environ["HOME"]
if manner == "forks" and os.fork():
    sys.exit(0)
with open(f"{home}/started", "a") as started:
    started.write(f"{os.getpid()}\n")
if manner == "slow":
    time.sleep(1.5)
if manner == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if family == socket.AF_UNIX and os.path.exists(address):
    os.unlink(address)
end.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
end.bind(place)
end.listen()
print("listening", flush=True)
with open(f"{home}/daemon.pid", "w") as file:
    file.write(f"{os.getpid()}\n")
if manner in ("deaf", "stubborn"):
    time.sleep(600)
held = []
while True:
    connection, _ = end.accept()
    if manner == "mute":
        held.append(connection)
        continue
    with connection:
        try:
            if connection.recv(4096):
                connection.sendall(b"HTTP/1.0 %s\r\n\r\n" % (b"503 No" if manner == "sick" else b"200 OK"))
        except OSError:
            pass
