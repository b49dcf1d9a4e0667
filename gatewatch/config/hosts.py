"""`[[host]]`."""

import re

from gatewatch.config.types import Duration, Section, Text
from gatewatch.model.hosts import LOCAL


class HostConfig(Section, frozen=True):
    name: Text
    """What the host is called here."""
    ssh: str = ""
    """A destination for your own `ssh`.

    Ports and jump hosts go in ~/.ssh/config.
    """
    command: tuple[str, ...] = ()
    """In place of `ssh`, a command that passes input and output on.

    `PROGRAM serve` is appended to it.
    """
    program: Text = "gatewatch"
    """The path of gatewatch there.

    A login over ssh often lacks ~/.local/bin.
    """
    terminal: tuple[str, ...] = ()
    """The command that gives `attach` and `edit-hook` a terminal there.

    By default it is `ssh -t`, or `command` with `-t` after the `-i` of `exec`.
    """
    timeout: Duration = Duration(8)
    """How long it may take to connect or answer."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.@:/%+\[\]-]{0,99}", self.name):
            raise ValueError(f"{self.name!r} cannot name a host; use letters, digits and . _ - @ : with no spaces")
        if self.name == LOCAL:
            raise ValueError(f"`name`: {LOCAL!r} is this machine; choose another")
        if bool(self.ssh) == bool(self.command):
            raise ValueError('give either ssh = "user@machine" or command = ["docker", "exec", "-i", "NAME"]')
        if self.ssh and not re.fullmatch(r"[^\s-]\S*", self.ssh):
            raise ValueError('`ssh` is one destination, such as "dev@build-box"; options go in ~/.ssh/config')
        if any("\0" in word for word in (self.ssh, self.program, *self.command, *self.terminal)):
            raise ValueError("a command holds a NUL character; remove it")
        if not all((*self.command[:1], *self.terminal[:1])):
            raise ValueError("a command starts with an empty word; remove it")
        if not 1 <= self.timeout <= 3600:
            raise ValueError('`timeout` is out of range; write a time from 1s to 1h, such as "10s"')
