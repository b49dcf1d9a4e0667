"""The process behind a session."""

from typing import Literal

from msgspec import Struct

LONGEST_COMMAND = 2000


class Child(Struct, frozen=True):
    pid: int
    parent: int
    started: float
    command: str
    cpu: float | None = None
    """Percent of a core; None until it has been sampled twice."""
    folder: str = ""
    """Where it works, if that can be read."""


class Process(Struct, frozen=True):
    pid: int
    started: float
    """Epoch seconds. Before any signal, `liveness.running` checks it against whatever has the pid now."""
    cpu: float | None = None
    memory: int = 0
    children: tuple[Child, ...] = ()
    """All descendants."""
    tmux: str = ""
    """The pane, as `session:@window.%pane`."""
    tmux_socket: str = ""
    headless: bool = False
    shared: bool = False
    """It serves other sessions too, so it must not be signalled for this one's sake."""
    stop_command: tuple[str, ...] = ()
    """What ends it, where a signal would only have it respawned."""
    join_command: tuple[str, ...] = ()
    """What brings it to a terminal, if it runs in the background."""


class Presence(Struct, frozen=True):
    """What a collector knows of a session apart from its transcript."""

    session: str
    config_dir: str
    alive: bool
    """False if the client left its registration behind."""
    process: Process | None = None
    status: Literal["busy", "idle", "waiting"] | None = None
    status_since: float = 0.0
    waiting_for: str = ""
    name: str = ""
    project: str = ""
    entrypoint: str = ""
    """What started the client, such as a terminal or an SDK."""
    pid_domain: str = ""
    """The machine and the pid namespace in which it registered."""
    arguments: tuple[str, ...] = ()
    """The client's command line. Never stored."""
    env: dict[str, str] = {}
    """The wanted variables of its environment."""
    version: str = ""
    """The client's, where its registration tells."""
    started_by: str = ""
    """The session whose hook or server started the client, as far as its environment tells."""
    witness: tuple[int, float] | None = None
    """Without a `process`: the pid and start time of one that shows the session to be alive. It gets no signal."""
    absence: Literal["unsure", "certain", "unseen"] = "unsure"
    """If not alive: `certain` if it registered in this process table, and `unseen` if in one that is out of sight."""
    prompts: tuple[str, ...] | None = None
    """The ids of the answer hooks that wait. Empty while one is about to report, and None if none will."""
    name_is_made_up: bool = False
    """The client chose `name`, and no person."""


class Stray(Struct, frozen=True):
    """A running client that is not registered."""

    pid: int
    started: float
    folder: str
    arguments: tuple[str, ...]
    """Empty where it has overwritten them."""
    session: str = ""
    """The one that its command line names."""
