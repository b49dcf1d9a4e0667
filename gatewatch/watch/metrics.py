"""Prometheus metrics. No label names a session, a project or a message, and few gates are named."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gatewatch.alerts.delivery import Courier
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import safe
from gatewatch.model.finding import SEVERITY
from gatewatch.model.gate import Gate
from gatewatch.model.hosts import HostState
from gatewatch.model.session import Session, State
from gatewatch.model.snapshot import Snapshot

_GATES_NAMED = 50
_Values = Mapping[tuple[str, ...], float]
_Labels = tuple[str, str, str]
"""A gate's event, name and host."""


class _Seen(NamedTuple):
    session: Session
    streaks: list[tuple[_Labels, int]]


class Metrics(Collector):
    """`observe` replaces what it has made and never changes it, since scrapes come on other threads."""

    def __init__(self, couriers: list[Courier], actions: Counter[tuple[str, ...]]) -> None:
        self._couriers, self._actions = couriers, actions
        self._snapshot: Snapshot | None = None
        self._began = 0.0
        self._named: set[str] = set()
        self._looked = 0.0
        self._heard: frozenset[str] = frozenset()
        self._seen: dict[str, _Seen] = {}
        self._blocks: Counter[tuple[str, ...]] = Counter()
        self._streaks: dict[tuple[str, ...], int] = {}

    def observe(self, snapshot: Snapshot, looked: float | None = None) -> None:
        """`looked` is when this machine's engine did, if the snapshot is a fleet's."""
        self._began = self._began or snapshot.time
        covered = {"", *(state.name for state in snapshot.hosts)}
        blocks, streaks = self._blocks.copy(), {labels: 0 for labels in self._blocks if labels[-1] in covered}
        # A host that is being reached again brings its sessions back, and their blocks have been counted.
        awaited = {state.name for state in snapshot.hosts if snapshot.progress or not state.reachable}
        seen = {key: each for key, each in self._seen.items() if each.session.host in awaited}
        for session in snapshot.sessions:
            known = self._seen.get(session.id)
            if known is None or known.session is not session:
                known = _Seen(session, [])
                for gate, new in self._new_blocks(session):
                    labels = self._labels(gate, session.host)
                    blocks[labels] += new
                    known.streaks.append((labels, gate.streak if session.alive and not gate.expected else 0))
            seen[session.id] = known
            for labels, held in known.streaks:
                streaks[labels] = max(streaks.get(labels, 0), held)
        self._heard = frozenset(
            it.name for it in snapshot.hosts if it.reachable or (it.down and it.name in self._heard)
        )
        self._seen, self._looked = seen, snapshot.time if looked is None else looked
        self._blocks, self._streaks, self._snapshot = blocks, streaks, snapshot

    def _new_blocks(self, session: Session) -> Iterator[tuple[Gate, int]]:
        known = self._seen.get(session.id)
        seen = {gate.key: gate.blocks for gate in known.session.gates} if known else None
        # The session's total caps each gate's share, since a gate changes its key when it gets a name.
        left = sum(gate.blocks for gate in session.gates) - sum((seen or {}).values())
        if seen is None and session.started < self._began:
            left = 0
        for gate in session.gates:
            if gate.blocks:
                new = max(0, min(left, gate.blocks - (seen or {}).get(gate.key, 0)))
                left -= new
                yield gate, new

    def _labels(self, gate: Gate, host: str | None) -> _Labels:
        name = safe(_series_name(gate), 60) if gate.hook else "unnamed"
        if len(self._named) < _GATES_NAMED:
            self._named.add(name)
        return (
            gate.event if gate.event in HOOK_EVENTS else "other",
            name if name in self._named else "other",
            host or "",
        )

    def collect(self) -> Iterator[Metric]:
        deliveries: _Values = {
            ("sent",): sum(each.sent for each in self._couriers),
            ("failed",): sum(each.failed for each in self._couriers),
        }
        yield _counter("alert_deliveries", "Tries at delivering an alert.", deliveries, "result")
        yield _counter("policy_actions", "What policies did.", self._actions.copy(), "policy", "result")
        of_gate = "event", "gate", "host"
        yield _counter("gate_blocks", "Blocks since the watcher started.", self._blocks, *of_gate)
        yield _gauge("gate_streak", "The gate's longest streak in a live session.", self._streaks, *of_gate)
        if snapshot := self._snapshot:
            # A host that has never been heard has no series, since a zero would say that all is well there.
            heard = self._heard | {session.host for session in snapshot.sessions if session.host}
            yield from _state(snapshot, [*[""] * snapshot.has_local, *sorted(heard)])
            yield _gauge("last_snapshot_timestamp_seconds", "When the watcher last looked.", {(): self._looked})


def _state(snapshot: Snapshot, hosts: list[str]) -> Iterator[Metric]:
    sessions = snapshot.sessions
    states = Counter((each.state, each.host or "") for each in sessions)
    kinds = Counter((finding.kind, each.host or "") for each in sessions if each.alive for finding in each.findings)
    by_state: _Values = {(state, host): states[state, host] for host in hosts for state in get_args(State)}
    findings: _Values = {(kind, level, host): kinds[kind, host] for host in hosts for kind, level in SEVERITY.items()}
    yield _gauge("sessions", "Live and recent sessions.", by_state, "state", "host")
    yield _gauge("findings", "Findings in live sessions.", findings, "kind", "severity", "host")
    # A lost link ends no trouble, and is no proof of health.
    probed = [each for each in snapshot.supervisors if each.failing or (each.health == "up" and not each.stale)]
    health: _Values = {(each.name, each.host or ""): int(each.health == "up") for each in probed}
    yield _gauge("supervisor_up", "Whether the supervisor answers its probe.", health, "supervisor", "host")
    links: _Values = {(state.name,): int(state.reachable) for state in snapshot.hosts if state.reachable or state.down}
    yield _gauge("host_up", "Whether the far host answers.", links, "host")
    skipped: Counter[str | None] = Counter()
    for path, count in snapshot.skipped.items():
        skipped[_host_of(path, snapshot.hosts)] += count
    plain = {
        "stuck_sessions": ("Live sessions that a gate holds.", Counter(it.host for it in sessions if it.stuck)),
        "gave_up_sessions": (
            "Sessions whose turn ended while held.",
            Counter(it.host for it in sessions if it.gave_up),
        ),
        "open_gates": (
            "Bypasses and disables in force.",
            Counter(it.host for it in snapshot.grants if it.opens_a_gate),
        ),
        "alarms": (
            "Alarms such as a missing shim.",
            Counter(it.host for it in snapshot.notices if it.level == "alarm"),
        ),
        "skipped_lines": ("Damaged or oversized transcript lines.", skipped),
    }
    for name, (meaning, counts) in plain.items():
        yield _gauge(name, meaning, {(host,): counts[host or None] for host in hosts}, "host")


def _host_of(path: str, hosts: list[HostState]) -> str | None:
    """A far file is listed as `host:path`, and a host's name may hold a colon."""
    return max((state.name for state in hosts if path.startswith(f"{state.name}:")), key=len, default=None)


def _gauge(name: str, meaning: str, values: _Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"gatewatch_{name}", meaning, labels=labels), values)


def _counter(name: str, meaning: str, values: _Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"gatewatch_{name}", meaning, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: _Values) -> Metric:
    for labels, value in values.items():
        family.add_metric(labels, value)
    for sample in family.samples:
        if sample.labels.get("host") == "":  # This machine's series are the same with and without a fleet.
            del sample.labels["host"]
    return family


def parse_address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[([^\]]+)\]|([^:]*)):)?([0-9]{1,5})", text)
    if not found or int(found[3]) > 65535:
        raise UsageError(f"--metrics: {text!r} is not an address; write PORT or HOST:PORT")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def serve(metrics: Metrics, host: str, port: int) -> str:
    """Serve until the process ends, and return the URL."""
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GatewatchError(
            f"cannot serve metrics on {host}:{port} ({cause}); give --metrics another address"
        ) from None
    return f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"


def _series_name(gate: Gate) -> str:
    """The name from the config or a recipe, or else the script. Other labels can hold a project or a message."""
    label = gate.hook_label
    given = not label.startswith(gate.own_name) or (gate.recipe and label.startswith(gate.recipe))
    return label if given else gate.script or label
