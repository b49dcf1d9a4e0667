"""The history's questions of one command, with a warning for each host that fails at one."""

from gatewatch.cli.output import say
from gatewatch.errors import Unreachable
from gatewatch.hosts.host import Host
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import Answer, Query
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot


class CommandInquiry(Inquiry):
    def __init__(self, host: Host, snapshot: Snapshot) -> None:
        super().__init__(host)
        self.snapshot = snapshot

    def ask(self, query: Query[Answer], topic: str = "") -> Answer:
        """Fails once no host is left, since an empty answer would pass for an empty history."""
        snapshot, known = self.snapshot, len(self.gaps)
        answer = super().ask(query, topic)
        if len(self.gaps) >= max(1, len(snapshot.host_names)):
            raise Unreachable("\n".join(f"{host_label(gap.host)}: {gap.why}" for gap in self.gaps))
        told = {host.name for host in snapshot.hosts if host.down}  # By `Invocation.look`.
        for gap in self.gaps[known:]:
            if gap.host not in told:
                say(f"warning: host {host_label(gap.host)} is left out, wholly or in part: {gap.why}", err=True)
        return answer
