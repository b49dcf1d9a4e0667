"""Other machines: each a scratch home of its own, with the real `gatewatch serve` behind `env -i`."""

import json
import os
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from gatewatch.config.live import LiveConfig
from gatewatch.config.load import load_config
from gatewatch.hosts.fleet.fleet import Fleet
from gatewatch.hosts.local import open_host
from gatewatch.paths import Paths
from tests.support.scratch import kill_tree, run_gatewatch, scratch_folders
from tests.support.transcript import Transcript, stand_in
from tests.support.trials import Shop

PROGRAM = str(Path(sys.executable).with_name("gatewatch"))


def host_block(name, command, program=PROGRAM, **keys):
    values = {"name": name, "command": [*map(str, command)], "program": program} | keys
    return "[[host]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def add_to_config(paths, text):
    paths.config_file.parent.mkdir(parents=True, exist_ok=True)
    with paths.config_file.open("a") as file:
        file.write(text)


class Machine:
    def __init__(self, name, root):
        self.name, self.home, self._clients = name, root / "home", []
        self.home.mkdir(parents=True)
        (root / "t").mkdir(mode=0o700)
        self.env = scratch_folders(self.home, root / "t") | {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TZ": "UTC"}
        self.paths = Paths.from_env(self.env)
        self.command = ["env", "-i", *(f"{key}={value}" for key, value in self.env.items())]
        self.unplugged = root / "unplugged"
        """While this file exists, no new link comes up."""

    def block(self, **keys):
        plugged = ["sh", "-c", '[ ! -e "$0" ] && exec "$@"', self.unplugged]
        return host_block(self.name, **{"command": [*plugged, *self.command]} | keys)

    def chat(self, live=True, **options):
        """A session that has had its prompt."""
        chat = Transcript(self.paths.claude_dirs[0], **options)
        chat.prompt()
        if live:
            self._clients.append(stand_in())
            chat.register(self._clients[-1].pid)
        return chat

    def shop(self, **options):
        """A project with a live session. `token` is the bypass file of its `guard.sh`."""
        add_to_config(self.paths, '[[gate]]\nmatch = "guard.sh"\ntoken = "pass"\n')
        shop = Shop(self.paths.claude_dirs[0], self.home / "shop")
        shop.chat.path.unlink()
        shop.chat, shop.token = self.chat(project=shop.folder, **options), shop.folder / "pass"
        return shop

    def gatewatch(self, *arguments):
        return run_gatewatch(*arguments, env=self.env)

    def servers(self):
        """The `serve` processes that this test has started for it."""
        found = []
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                found += [child] * (child.cmdline()[-1:] == ["serve"] and child.environ()["HOME"] == str(self.home))
        return found

    def cut(self):
        self.unplugged.touch()
        for server in self.servers():
            server.kill()

    def close(self):
        for server in self.servers():
            server.kill()
        for client in self._clients:
            kill_tree(client.pid)
            client.wait()


@pytest.fixture
def machines(scratch, paths):
    """Makes one, and names it in this machine's config unless `listed` is false. Other keys go into its block."""
    made = []

    def make(name="build", listed=True, **keys):
        made.append(machine := Machine(name, scratch / f"m{len(made)}"))
        if listed:
            add_to_config(paths, machine.block(**keys))
        return machine

    yield make
    for machine in made:
        machine.close()


def open_fleet(paths, *named, read_only=False):
    config = load_config(paths.config_file)
    live = LiveConfig(paths, config, lambda: (paths, load_config(paths.config_file)))
    return Fleet(open_host(paths, config, read_only, live), named)


@contextmanager
def followed(paths, *named):
    """A fleet whose `snapshot` a thread keeps current."""
    fleet, stop = open_fleet(paths, *named), threading.Event()
    thread = threading.Thread(target=lambda: all(fleet.follow(stop)))
    thread.start()
    try:
        yield fleet
    finally:
        stop.set()
        fleet.wake(False)
        thread.join()
        fleet.close()
