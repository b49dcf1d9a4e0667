"""Says which host each part of a request is for."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from gatewatch.control import requests
from gatewatch.control.lookup import host_of_supervisor, session_by_id
from gatewatch.control.requests import Request
from gatewatch.errors import GatewatchError
from gatewatch.hosts.fleet.members import Name
from gatewatch.model.snapshot import Snapshot

Part = TypeVar("Part")


def split(request: Request, snapshot: Snapshot, usual: Name) -> dict[Name, Request]:
    def host_of(session: str) -> Name:
        return session_by_id(snapshot, session).host

    match request:
        case requests.OnHost(host, inner):
            return {host: inner}
        case requests.ByPolicy():
            return {None: request}
        case requests.Bypass(targets) if targets:
            parts = _grouped(targets, lambda target: host_of(target[0]))
            return {host: replace(request, targets=part) for host, part in parts.items()}
        case requests.Revoke(grants) if grants:
            texts = _grouped(grants, lambda text: _host_of_grant(snapshot, text, usual))
            return {host: replace(request, grants=part) for host, part in texts.items()}
        case requests.Disable(_, sessions) if sessions:
            return {host: replace(request, sessions=part) for host, part in _grouped(sessions, host_of).items()}
        case requests.Enable(name, None) if off := [it for it in snapshot.supervisors if it.name == name and it.off]:
            return {each.host: request for each in off}
    if session := getattr(request, "session", None):
        return {host_of(session): request}
    if supervisor := getattr(request, "supervisor", None):
        return {host_of_supervisor(snapshot, supervisor, usual): request}
    return {usual: request}


def _grouped(parts: Iterable[Part], host_of: Callable[[Part], Name]) -> dict[Name, list[Part]]:
    groups = defaultdict(list)
    for part in parts:
        groups[host_of(part)].append(part)
    return groups


def _host_of_grant(snapshot: Snapshot, text: str, usual: Name) -> Name:
    """Where none fits, the usual host says so."""
    hosts = {grant.host for grant in (*snapshot.grants, *snapshot.reopened) if text and grant.id.startswith(text)}
    if len(hosts) > 1:
        raise GatewatchError(f"{text!r} fits grants on {len(hosts)} hosts; give more of the id")
    return next(iter(hosts), usual)
