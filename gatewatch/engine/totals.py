"""The gates and incidents across sessions. Old sessions are summed up once, and not with each snapshot."""

from gatewatch.detect.incidents import busiest_first, find_incidents, summarise_gates
from gatewatch.model.session import Session
from gatewatch.model.snapshot import GateSummary, Incident


class Totals:
    def __init__(self) -> None:
        self.gates: list[GateSummary] = []
        self.incidents: list[Incident] = []
        self._changing: list[Session] = []
        self._old: list[Session] = []
        self._of_old: dict[str, GateSummary] = {}

    def update(self, sessions: list[Session], changing: list[Session], old: list[Session]) -> None:
        """`sessions` are the other two together. `old` is the same list for as long as none of it changes."""
        if old is not self._old and (old or self._old):
            self._old, self._of_old = old, {summary.key: summary for summary in summarise_gates(old)}
        elif len(changing) == len(self._changing) and all(
            now.gates is before.gates for now, before in zip(changing, self._changing, strict=True)
        ):
            return
        self._changing = changing
        fresh = {summary.key: summary for summary in summarise_gates(changing)}
        if shared := fresh.keys() & self._of_old.keys():
            members = {member for key in shared for side in (fresh, self._of_old) for member, _ in side[key].members}
            together = summarise_gates(session for session in sessions if session.id in members)
            fresh |= {summary.key: summary for summary in together if summary.key in shared}
        self.gates = sorted((self._of_old | fresh).values(), key=busiest_first)
        self.incidents = find_incidents([each for each in sessions if each.findings or each.state == "died"])
