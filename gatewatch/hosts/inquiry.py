"""Asks the history of all hosts, and keeps what the answers lack, so that the caller can say so."""

from typing import cast

from gatewatch.hosts.host import Host
from gatewatch.hosts.queries import Answer, Gather, HistoryQuery, Query
from gatewatch.model.gathered import Gap, Gathered


class Inquiry:
    """The questions of one command, or of one load of a tab. A host that fails at one is not asked the next."""

    def __init__(self, host: Host, only: str = "", patience: float | None = None) -> None:
        self._host, self._only, self._patience = host, only, patience
        self.gaps: list[Gap] = []
        self.awaited = False
        """A slow host is still at work."""

    def ask(self, query: Query[Answer], topic: str = "") -> Answer:
        failed = [gap.host for gap in self.gaps]
        asked = Gather(cast(HistoryQuery, query), self._only, failed, self._patience, topic)
        gathered: Gathered[Answer] = self._host.ask(asked)
        self.gaps += gathered.gaps
        self.awaited |= gathered.awaited
        return gathered.answer
