"""The process behind a session."""

from typing import Literal

from msgspec import Struct

LONGEST_COMMAND = 2000
UNNAMED = "container"
"""In place of a container's name."""
FILES_UNSEEN = "the files of the container or machine where it runs"
"""An entry of `Setup.unseen`."""


class Elsewhere(Struct, frozen=True):
    """Where a client runs, if its pids and paths are not gatewatch's own."""

    container: str = ""
    out_of_sight: str = ""
    """Why its process cannot be seen, in a sentence."""
    root: str = ""
    """Where its files can be read while it runs. Empty if they cannot."""
    shared: tuple[str, ...] = ()
    """This machine's folders that it is known to have: the config folder, and perhaps the project."""
    home: str = ""
    config_dir: str = ""
    """These two as the client names them."""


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
    elsewhere: Elsewhere | None = None
    """Its container. `pid` and the children's pids are those that gatewatch sees."""
    signal_warning: str = ""
    """What else is lost if it is signalled, in sentences."""
    typeable: bool = True
    """Its input box can be read, so that words may be typed into its pane."""
    escapes: int = 1
    """How many presses of Esc end its turn."""
    served: bool = False
    """It is a daemon that takes gatewatch's requests about this one session."""
    unserved: str = ""
    """Why it does not, although it should."""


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
    """If not alive: `certain` if it registered in a process table that is in sight, and `unseen` if in another."""
    prompts: tuple[str, ...] | None = None
    """The ids of the prompts that can be answered. Empty while one is about to report, and None if none will."""
    name_is_made_up: bool = False
    """The client chose `name`, and no person."""
    elsewhere: Elsewhere | None = None
    inferred: dict[str, str] = {}
    """Under `pid` or `state`: that the client leaves no proof of it, and what it is inferred from, in sentences."""

    @property
    def client(self) -> tuple[int, float] | None:
        """The pid and start time of the process that shows it to be alive."""
        return (self.process.pid, self.process.started) if self.process else self.witness


class Stray(Struct, frozen=True):
    """A running client that is not registered."""

    pid: int
    started: float
    folder: str
    arguments: tuple[str, ...]
    """Empty where it has overwritten them."""
    session: str = ""
    """The one that its command line names."""
