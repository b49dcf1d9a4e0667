"""Which hosts a run covers, by the config and `--host`."""

from collections.abc import Sequence
from typing import NamedTuple

from gatewatch.config import Config
from gatewatch.config.hosts import HostConfig
from gatewatch.errors import UsageError
from gatewatch.model.hosts import LOCAL, usual_host


class Choice(NamedTuple):
    local: bool
    far: tuple[HostConfig, ...]
    usual: str | None


def narrows(config: Config, named: Sequence[str]) -> bool:
    return not {LOCAL, *(each.name for each in config.host)}.isdisjoint(named)


def choose(config: Config, named: Sequence[str], alone: bool = False, acting: bool = False) -> Choice:
    """A known name narrows the run, and any other adds an ssh destination. `alone`: only the usual host.

    When `acting`, any name narrows it, so that a mistyped one cannot let an action reach every host.
    """
    known, named = {each.name: each for each in config.host}, list(dict.fromkeys(named))
    narrowed = alone or narrows(config, named) or (acting and bool(named))
    if alone and len(named) > 1:
        raise UsageError("this command works on one host; give --host once")
    far = {} if narrowed else dict(known)
    far |= {name: known.get(name) or _by_ssh(name) for name in named if name != LOCAL}
    local = LOCAL in named or not (narrowed and named)
    return Choice(local, tuple(far.values()), usual_host(named))


def _by_ssh(destination: str) -> HostConfig:
    try:
        return HostConfig(destination, ssh=destination)
    except ValueError:
        problem = f"{destination!r} is neither a [[host]] nor an ssh destination"
        raise UsageError(f"--host: {problem}; give one such as dev@build-box") from None
