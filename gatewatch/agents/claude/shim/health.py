"""Alarms for a shim that settings name and that cannot run, here or where a session ran."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gatewatch.agents.claude.shim.files import PREFIX, can_run, installed_at, is_a_shim
from gatewatch.model.session import Session
from gatewatch.model.setup import SHIM_CHECK, Setup, names_a_lost_shim
from gatewatch.model.snapshot import Notice
from gatewatch.paths import Paths
from gatewatch.text import one_line, plural


def shim_alarms(paths: Paths, setups: Iterable[Setup], sessions: Iterable[Session]) -> Iterator[Notice]:
    named = {prefix for setup in setups if (prefix := setup.env.get(PREFIX)) and is_a_shim(prefix.value)}
    missing = [prefix for prefix in named if not can_run(prefix.value)]
    for prefix in missing:
        yield Notice(
            "The shim is missing or cannot run; run `gatewatch install`. Until then no shell hook runs, and neither "
            f"does the Bash tool. {prefix.source} names {prefix.value}",
            "alarm",
            f"shim-missing/{prefix.source}/{installed_at(paths, Path(prefix.source).parent):.3f}",
        )
    without = [session for session in sessions if _lacked_it(paths, session)] if named and not missing else []
    if without:
        more = f" and {plural(len(without) - 1, 'other session')}" if without[1:] else ""
        unchecked = all(gate.hook != SHIM_CHECK for session in without for gate in session.gates)
        yield Notice(
            f"The shim cannot run where {one_line(without[0].title)}{more} ran, as in a container, so "
            f"{'calls there went unchecked' if unchecked else 'calls there are refused'}. Give that place Bash and "
            f"{min(prefix.value for prefix in named)} at that very path and run `gatewatch install`, "
            "or run `gatewatch uninstall`",
            "alarm",
            f"shim-out-of-reach/{installed_at(paths, Path(without[0].config_dir)):.3f}",
        )


def _lacked_it(paths: Paths, session: Session) -> bool:
    """Since the latest `install`, which may have mended it."""
    failing = any(
        gate.streak if gate.hook == SHIM_CHECK else gate.crash_streak and names_a_lost_shim(gate.crash_message)
        for gate in session.gates
    )
    return failing and session.last_activity > installed_at(paths, Path(session.config_dir))
