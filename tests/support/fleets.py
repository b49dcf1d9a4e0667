"""Snapshots of several hosts, made by hand and merged as a fleet does."""

from msgspec.structs import replace

from gatewatch.detect.incidents import find_incidents, summarise_gates
from gatewatch.hosts.fleet.merge import Seen
from gatewatch.hosts.wire.arrival import Arrival
from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import Snapshot
from tests.alerts.night import START

UP = {"reachable": True, "connecting": False}
DOWN = {"connecting": False, "error": "the link has closed."}
CONNECTING = {}


def seen(host, *sessions, link=UP, ahead=0.0, **fields):
    """What has come from a host, whose clock is taken to be `ahead`. None is this machine."""
    snapshot = Snapshot(START, list(sessions), **{"incidents": find_incidents(sessions)} | fields)
    if host:
        snapshot = Arrival(host, ahead).take(snapshot)
    snapshot = replace(snapshot, gates=fields.get("gates") or summarise_gates(snapshot.sessions))
    return Seen(snapshot, host and HostState(host, f"ssh {host}", **{"since": START} | link))
