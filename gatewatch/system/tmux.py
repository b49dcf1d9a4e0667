"""A tmux pane that shows a client."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass

import psutil

from gatewatch.errors import GatewatchError


@dataclass(frozen=True)
class TmuxPane:
    socket: str
    id: str
    client: int
    """The pid of the client that must own the pane."""

    @property
    def tmux(self) -> tuple[str, ...]:
        return ("tmux", "-S", self.socket) if self.socket else ("tmux",)

    def run(self, *arguments: str) -> str:
        try:
            done = subprocess.run([*self.tmux, *arguments], capture_output=True, stdin=subprocess.DEVNULL, timeout=10)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GatewatchError(f"tmux did not answer: {error}") from None
        if done.returncode:
            raise GatewatchError(f"tmux failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace").strip()

    def shows_client(self) -> bool:
        """Keys must never land in a shell, or in a pane whose number has been used again."""
        with suppress(GatewatchError, psutil.Error, ValueError):
            client = psutil.Process(self.client)
            owner = int(self.run("display-message", "-p", "-t", self.id, "#{pane_pid}"))
            lineage = [client, *client.parents()]
            return client.status() != psutil.STATUS_STOPPED and any(process.pid == owner for process in lineage)
        return False

    def press(self, *keys: str) -> None:
        if not self.shows_client():
            raise GatewatchError(f"tmux pane {self.id} no longer shows the client, so no key was sent")
        self.run("copy-mode", "-q", "-t", self.id)
        self.run("send-keys", "-t", self.id, *keys)
