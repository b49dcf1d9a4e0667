"""Two scratch homes with every client in each. The first reaches the second through OpenSSH on loopback."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

from benchmarks.soak.clients import WRAPPED, Claude, Client, WrappedClient
from gatewatch.paths import Paths
from tests.support.machines import add_to_config
from tests.support.openssh import TARGET, Ssh
from tests.support.rig import Json
from tests.support.scratch import run_gatewatch, scratch_folders


class Host:
    def __init__(self, name: str, root: Path, stack: ExitStack) -> None:
        self.name, self.root = name, root / name
        basics = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        self.env = basics | scratch_folders(self.root / "home", self.root / "t")
        self.paths = Paths.from_env(self.env)
        self.clients: list[Client] = []
        self._add(Claude(self.root), stack)
        for kind in WRAPPED:
            self._add(WrappedClient(kind, self.root, self.paths), stack)

    def reach(self, far: "Host", stack: ExitStack) -> Ssh:
        """Start a server whose logins have the home of `far`, and name it as a `[[host]]` here."""
        ssh = Ssh(far.root / "ssh", far.env)
        stack.callback(ssh.stop)
        ssh.start()
        self.env["PATH"] = f"{ssh.bin}:{self.env['PATH']}"
        add_to_config(self.paths, f'[[host]]\nname = "{far.name}"\nssh = "{TARGET}"\ntimeout = 60\n')
        return ssh

    def ask(self, *arguments: str) -> Json:
        done = run_gatewatch(*arguments, "--json", env=self.env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def _add(self, client: Client, stack: ExitStack) -> None:
        stack.callback(client.rig.close)
        client.set_up()
        self.clients.append(client)
