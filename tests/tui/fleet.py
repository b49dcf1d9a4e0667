"""The hand-built night on several hosts, and a host that notes where each request would go."""

from contextlib import asynccontextmanager

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.control.requests import OnHost, Outcome, Preview
from gatewatch.detect.incidents import summarise_gates
from gatewatch.hosts import queries
from gatewatch.hosts.fleet.merge import Merger, Seen
from gatewatch.hosts.fleet.routing import split
from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Logs, Supervisor
from tests.tui.harness import HandHost, dashboard
from tests.tui.night import NOW, finding, gate, session

CURE = "its host key is not known; run `ssh dev@box` once in a terminal, and check the key before you accept it."


def up(name="build", **more):
    return HostState(name, "ssh dev@box", **{"reachable": True, "connecting": False, "version": "0.6.0"} | more)


def down(name="build", **more):
    return up(name, **{"reachable": False, "error": CURE, "since": NOW - 180} | more)


def connecting(name="build"):
    return HostState(name, "ssh dev@box")


def locked_out(name, host=None, **more):
    held = gate("PreToolUse", "guard.sh", 9, "No", tools=["Bash"])
    made = session("api", name, gates=[held], findings=[finding("lockout", "It is shut out.", 14, held)], **more)
    return replace(made, host=host)


def part(host, sessions=None, **more):
    """One host's snapshot: a session that is locked out, and a supervisor that has the same name everywhere."""
    sessions = [locked_out(f"{host or 'home'}-job", host)] if sessions is None else sessions
    more.setdefault("supervisors", [Supervisor("warden", "up", NOW - 840, host=host)])
    return Snapshot(NOW, sessions, gates=summarise_gates(sessions), **more)


def fleet(*states, now=NOW, **parts):
    """As the real merger joins them. `parts` has a snapshot by host, where `part` will not do."""
    seen = [Seen(parts.get(each.name) or part(each.name), each) for each in states]
    return Merger().merged([Seen(parts.get("local") or part(None)), *seen], now)


class Switchboard(HandHost):
    """It routes as a fleet does whose usual host is one that no row is on, so that a request with no host shows."""

    def __init__(self, paths):
        super().__init__(paths, Config(), False)
        self.planned, self.done, self.asked, self.audit = [], [], [], []
        self.outcome = Outcome("It is done")

    def plan(self, request):
        self.planned.append(split(request, self.snapshot, "nowhere"))
        inner = request.request if isinstance(request, OnHost) else request
        name = type(inner).__name__
        return Preview(str(len(self.planned) - 1), name.lower(), f"Plan {name}", ["a change"], [], [], [], "", "")

    def execute(self, ticket):
        self.done.append(self.planned[int(ticket)])
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome

    def ask(self, query):
        if isinstance(query, queries.NewAlerts):
            return []
        self.asked.append(query)
        if isinstance(query, queries.AtHost) and isinstance(query.query, queries.SupervisorLogs):
            return Logs([], "file", "a line of its log", "")
        return self.audit if isinstance(query, queries.GrantResults) else []


@asynccontextmanager
async def on_screen(paths, snapshot, **options):
    async with dashboard(paths, snapshot, host=Switchboard(paths), **options) as ui:
        yield ui
