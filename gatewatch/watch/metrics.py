"""Prometheus metrics. No label names a session, a project or a message, and few gates are named."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gatewatch.alerts.delivery import Courier
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import safe
from gatewatch.model.finding import SEVERITY
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session, State
from gatewatch.model.snapshot import Snapshot

_GATES_NAMED = 50
_Values = Mapping[tuple[str, ...], float]


class Metrics(Collector):
    """`observe` replaces what it has made and never changes it, since scrapes come on other threads."""

    def __init__(self, couriers: list[Courier], actions: Counter[tuple[str, ...]]) -> None:
        self._couriers, self._actions = couriers, actions
        self._snapshot: Snapshot | None = None
        self._began = 0.0
        self._named: set[str] = set()
        self._seen: dict[str, dict[str, int]] = {}
        self._blocks: Counter[tuple[str, ...]] = Counter()
        self._streaks: dict[tuple[str, ...], int] = {}

    def observe(self, snapshot: Snapshot) -> None:
        self._began = self._began or snapshot.time
        blocks, streaks = self._blocks.copy(), dict.fromkeys(self._blocks, 0)
        for session in snapshot.sessions:
            for gate, new in self._new_blocks(session):
                labels = self._labels(gate)
                blocks[labels] += new
                held = gate.streak if session.alive and not gate.expected else 0
                streaks[labels] = max(streaks.get(labels, 0), held)
        self._seen = {each.id: {gate.key: gate.blocks for gate in each.gates} for each in snapshot.sessions}
        self._blocks, self._streaks, self._snapshot = blocks, streaks, snapshot

    def _new_blocks(self, session: Session) -> Iterator[tuple[Gate, int]]:
        seen = self._seen.get(session.id)
        # The session's total caps each gate's share, since a gate changes its key when it gets a name.
        left = sum(gate.blocks for gate in session.gates) - sum((seen or {}).values())
        if seen is None and session.started < self._began:
            left = 0
        for gate in session.gates:
            if gate.blocks:
                new = max(0, min(left, gate.blocks - (seen or {}).get(gate.key, 0)))
                left -= new
                yield gate, new

    def _labels(self, gate: Gate) -> tuple[str, str]:
        name = safe(_series_name(gate), 60) if gate.hook else "unnamed"
        if len(self._named) < _GATES_NAMED:
            self._named.add(name)
        return gate.event if gate.event in HOOK_EVENTS else "other", name if name in self._named else "other"

    def collect(self) -> Iterator[Metric]:
        deliveries: _Values = {
            ("sent",): sum(each.sent for each in self._couriers),
            ("failed",): sum(each.failed for each in self._couriers),
        }
        yield _counter("alert_deliveries", "Tries at delivering an alert.", deliveries, "result")
        yield _counter("policy_actions", "What policies did.", self._actions.copy(), "policy", "result")
        yield _counter("gate_blocks", "Blocks since the watcher started.", self._blocks, "event", "gate")
        yield _gauge("gate_streak", "The gate's longest streak in a live session.", self._streaks, "event", "gate")
        if self._snapshot:
            yield from _state(self._snapshot)


def _state(snapshot: Snapshot) -> Iterator[Metric]:
    sessions = snapshot.sessions
    states = Counter(session.state for session in sessions)
    kinds = Counter(finding.kind for session in sessions if session.alive for finding in session.findings)
    findings: _Values = {(kind, severity): kinds[kind] for kind, severity in SEVERITY.items()}
    probed = [each for each in snapshot.supervisors if each.health != "unknown"]
    yield _gauge("sessions", "Live and recent sessions.", {(name,): states[name] for name in get_args(State)}, "state")
    yield _gauge("findings", "Findings in live sessions.", findings, "kind", "severity")
    health: _Values = {(each.name,): int(each.health == "up") for each in probed}
    yield _gauge("supervisor_up", "Whether the supervisor answers its probe.", health, "supervisor")
    plain = {
        "stuck_sessions": ("Live sessions that a gate holds.", sum(session.stuck for session in sessions)),
        "gave_up_sessions": ("Sessions whose turn ended while held.", sum(session.gave_up for session in sessions)),
        "open_gates": (
            "Bypasses and disables in force.",
            sum(grant.opens_a_gate for grant in snapshot.grants),
        ),
        "alarms": ("Alarms such as a missing shim.", sum(notice.level == "alarm" for notice in snapshot.notices)),
        "skipped_lines": ("Damaged or oversized transcript lines.", sum(snapshot.skipped.values())),
        "last_snapshot_timestamp_seconds": ("When the watcher last looked.", snapshot.time),
    }
    for name, (meaning, value) in plain.items():
        yield _gauge(name, meaning, {(): value})


def _gauge(name: str, meaning: str, values: _Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"gatewatch_{name}", meaning, labels=labels), values)


def _counter(name: str, meaning: str, values: _Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"gatewatch_{name}", meaning, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: _Values) -> Metric:
    for labels, value in values.items():
        family.add_metric(labels, value)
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
