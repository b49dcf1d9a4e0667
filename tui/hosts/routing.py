"""Sends what a key asks for to the host of its row, and says when that host cannot take it."""

import dataclasses
from collections.abc import Iterable
from typing import cast

from gatewatch.control import requests
from gatewatch.control.requests import OnHost, Preview, Request
from gatewatch.hosts.host import Host
from gatewatch.hosts.queries import Answer, AtHost, Checks, Query, SupervisorLogs
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.scope import Scope, state_of

Hostless = (
    requests.Install
    | requests.Restart
    | requests.Disable
    | requests.Enable
    | requests.SetSupervisor
    | requests.AcceptRecipe
)


def on_host(snapshot: Snapshot, host: str | None, request: Hostless) -> Request:
    """Beside other hosts this machine is named too, since `--host` makes another the usual one."""
    return OnHost(host, request) if host or snapshot.hosts else request


def ask_at(fleet: Host, host: str | None, query: Query[Answer]) -> Answer:
    assert isinstance(query, Checks | SupervisorLogs)
    return cast(Answer, fleet.ask(AtHost(host, query)))


def hosts_of(scope: Scope, plan: Preview, request: Request | None = None) -> list[str | None]:
    """Where a plan acts. Empty with no far host, where there is nothing to tell apart."""
    snapshot = scope.whole
    if isinstance(request, OnHost):
        return [request.host]
    if isinstance(request, requests.Revoke):
        hosts = [grant.host for grant in (*snapshot.grants, *snapshot.reopened) if grant.id in request.grants]
    else:
        named = [target for target, _ in getattr(request, "targets", ())] or [getattr(request, "session", "")]
        hosts = [session.host for each in (*named, *plan.sessions) if (session := scope.sessions.get(each))]
    return list(dict.fromkeys(hosts)) if snapshot.hosts else []


def why_not_on(snapshot: Snapshot, host: str | None, acts: bool = True) -> str:
    state = state_of(snapshot, host)
    return state.why_not(acts) if state else ""


def held_to(snapshot: Snapshot, host: str | None, commands: Iterable[Command]) -> list[Command]:
    """Commands that all go to one host, each with that host's reason if it cannot take them."""
    return [
        dataclasses.replace(command, why_not=why_not_on(snapshot, host, command.acts) or command.why_not)
        if host
        else command
        for command in commands
    ]
