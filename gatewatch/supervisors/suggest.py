"""Finds the lockouts whose reason says that something is unreachable, and that no supervisor covers."""

from gatewatch.config import Config
from gatewatch.model.gate import Gate
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Suggestion
from gatewatch.supervisors.affected import gates_of, says_unreachable
from gatewatch.supervisors.draft import daemon_key, draft
from gatewatch.system.file_view import is_foreign


def suggestions(snapshot: Snapshot, config: Config) -> list[Suggestion]:
    found: dict[tuple[str, str], list[tuple[str, Gate]]] = {}
    for session in snapshot.sessions:
        for finding in session.findings:
            if finding.kind != "lockout" or is_foreign(session):  # A container's addresses are its own.
                continue
            covered = {gate.key for supervisor in config.supervisor for gate in gates_of(supervisor, session)}
            for gate in session.gates_of(finding):
                if gate.key not in covered and says_unreachable(gate.message):
                    found.setdefault(daemon_key(gate), []).append((session.id, gate))
    taken = {supervisor.name for supervisor in config.supervisor}
    return [draft([gate for _, gate in pairs], tuple(dict(pairs)), snapshot, taken) for pairs in found.values()]
