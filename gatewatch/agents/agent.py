"""What the registry holds for each client. Paths and the config read it, so it imports nothing of theirs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from gatewatch.control.driver import Driver


class Agent(Struct, frozen=True):
    name: str
    """As its collector and the JSON output give it."""
    title: str
    dir_flag: str
    """Such as `--claude-dir`."""
    dir_env: str
    default_dir: str
    """Below the home folder."""
    session_env: tuple[str, ...]
    """They give its tools the session's id, and survive `setsid`, `nohup` and a sandbox; ancestry does not."""
    open: "Callable[[], type[Driver]]"
    """Imports its driver."""
    pid_env: str = ""
    """The variable that gives its tools the client's pid."""
    stream_command: str = ""
    """For hints: the command whose output `--stream-log` and `compare` read."""
    shell_env: str = ""
    """A variable that marks its shells, where some of them get no session id."""
    dir_env_is_home: bool = False
    """`dir_env` stands in for the home folder, and so names the folder that holds `default_dir`."""
    mark: str = "sessions"
    """What its folder always holds, by which one that is not watched is found."""

    @property
    def dirs_key(self) -> str:
        """Its key in `[sources]`, such as `claude_dirs`."""
        return self.dir_flag.removeprefix("--").replace("-", "_") + "s"
