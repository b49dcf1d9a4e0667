"""Keeps a number of clients running, spread evenly over the hosts and the kinds of client."""

import subprocess

from benchmarks.soak.clients import Client, play_for
from benchmarks.soak.hosts import Host


class Seat:
    """One run after another, since Copilot CLI overrides the ninth blocked stop and ends.

    Every reply takes `pause`, and all its runs together are meant to get no more than `replies`.
    """

    def __init__(self, name: str, client: Client, variant: int, replies: int, pause: float) -> None:
        self.name, self._client, self._variant, self._replies, self._pause = name, client, variant, replies, pause
        self._plays: list[str] = []
        self._process: subprocess.Popen[str] | None = None

    def start(self) -> None:
        self._plays.append(f"{self.name}-run{len(self._plays)}")
        steps = play_for(self._client, self._replies, self._pause)
        self._process = self._client.start(self._plays[-1], steps, self._variant)

    def requests(self) -> int:
        return sum(self._client.rig.api.served.get(play, 0) for play in self._plays)

    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def fault(self) -> str:
        """What is wrong with its latest run, if anything."""
        if self.requests() > self._replies:
            return f"{self.name} made over {self._replies} requests"
        if self._process is None or self.running():
            return ""
        if self._process.returncode:
            return f"{self._plays[-1]} exited {self._process.returncode}"
        return "" if self._plays[-1] in self._client.rig.api.served else f"{self._plays[-1]} ended with no request"

    def tend(self, again: bool) -> None:
        self._client.rig.api.requests.clear()  # Each holds a whole conversation.
        if again and self._process and not self.running() and not self.fault():
            self.start()


def spread(hosts: list[Host], count: int, replies: int, pause: float) -> list[Seat]:
    """A client's variants alternate between the hosts, and within a host."""
    places = [(index, host, client) for index, host in enumerate(hosts) for client in host.clients]
    seats = []
    for number in range(count):
        lap, place = divmod(number, len(places))
        index, host, client = places[place]
        seats.append(Seat(f"{host.name}-{client.agent}-{lap}", client, lap + index, replies, pause))
    return seats
