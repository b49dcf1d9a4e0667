"""Times short commands in turns. It runs as a script under `python -I -S`, so that it adds little to a start."""

import json
import os
import socket
import sys
import time


def timed(command: list[str], data: bytes, env: dict[bytes, bytes]) -> float:
    """Seconds until it has exited. Its three streams are sockets, as a client's are."""
    pairs = [socket.socketpair() for _ in range(3)]
    streams = [(os.POSIX_SPAWN_DUP2, inner.fileno(), number) for number, (_, inner) in enumerate(pairs)]
    pairs[0][0].sendall(data)
    pairs[0][0].shutdown(socket.SHUT_WR)
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=streams), 0)
    seconds = time.perf_counter() - began
    for outer, inner in pairs:
        inner.close()
        outer.close()
    if status:
        sys.exit(f"{command} ended with wait status {status}")
    return seconds


def main() -> None:
    job, env = json.load(sys.stdin), dict(os.environb)
    taken: dict[str, list[float]] = {name: [] for name in job["commands"]}
    for _ in range(job["rounds"]):
        for name, commands in job["commands"].items():
            taken[name].append(sum(timed(command, job["input"].encode(), env) for command in commands))
    json.dump(taken, sys.stdout)


if __name__ == "__main__":
    main()
