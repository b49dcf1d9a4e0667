"""Alarms for a shim that settings name and that cannot run, here or where a session ran."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gatewatch.agents.claude.shim.files import PREFIX, installed_at, is_a_shim
from gatewatch.agents.claude.shim.sharing import share_of
from gatewatch.control.shim.scripts import can_run
from gatewatch.model.session import Session
from gatewatch.model.setup import SHIM_CHECK, Setup, names_a_lost_shim
from gatewatch.model.snapshot import Notice
from gatewatch.paths import Paths
from gatewatch.text import one_line, plural


def shim_alarms(paths: Paths, setups: Iterable[Setup], sessions: Iterable[Session]) -> Iterator[Notice]:
    named = {prefix for setup in setups if (prefix := setup.env.get(PREFIX)) and is_a_shim(prefix.value)}
    missing = [prefix for prefix in named if not can_run(prefix.value)]
    for prefix in missing:
        folder = Path(prefix.source).parent
        text = (
            "The shim is missing or cannot run; run `gatewatch install`. Until then no shell hook runs, and neither "
            f"does the Bash tool. {prefix.source} names {prefix.value}"
        )
        if folder in paths.claude_dirs and (clash := share_of(paths, folder, prefix.value).clash):
            text = f"The shim cannot run here, so no shell hook does, and neither does the Bash tool: {clash.reason}"
        yield Notice(text, "alarm", f"shim-missing/{prefix.source}/{installed_at(paths, folder):.3f}")
    without = [session for session in sessions if _lacked_it(paths, session)] if named and not missing else []
    if without:
        more = f" and {plural(len(without) - 1, 'other session')}" if without[1:] else ""
        unchecked = all(gate.hook != SHIM_CHECK for session in without for gate in session.gates)
        shim, folder = min(prefix.value for prefix in named), Path(without[0].config_dir)
        cure = (
            f"Give that place Bash and {shim} at that very path and run `gatewatch install` here, "
            "or run `gatewatch uninstall`"
        )
        if clash := share_of(paths, folder, shim).clash:
            cure = clash.reason
        yield Notice(
            f"The shim cannot run where {one_line(without[0].title)}{more} ran, as in a container, so "
            f"{'calls there went unchecked' if unchecked else 'calls there are refused'}. {cure}",
            "alarm",
            f"shim-out-of-reach/{installed_at(paths, folder):.3f}",
        )


def _lacked_it(paths: Paths, session: Session) -> bool:
    """Since the latest `install`, which may have mended it."""
    failing = any(
        gate.streak if gate.hook == SHIM_CHECK else gate.crash_streak and names_a_lost_shim(gate.crash_message)
        for gate in session.gates
    )
    return failing and session.last_activity > installed_at(paths, Path(session.config_dir))
