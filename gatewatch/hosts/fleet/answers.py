"""Answers a query from the hosts that it concerns."""

from typing import Any

from gatewatch.control.lookup import host_of_supervisor, session_by_id
from gatewatch.hosts import queries
from gatewatch.hosts.fleet.members import Members, Name
from gatewatch.model.snapshot import Snapshot


class Answers:
    def __init__(self, members: Members) -> None:
        self._members = members

    def answer(self, query: queries.Query[Any], snapshot: Snapshot) -> object:
        members, usual = self._members, self._members.choice.usual
        match query:
            case queries.AtHost(host, inner):
                return self._from(host, inner)
            case queries.Moments(session) | queries.StopTest(session) | queries.SessionNight(session):
                return self._from(session_by_id(snapshot, session).host, query)
            case queries.SupervisorLogs(name):
                return self._from(host_of_supervisor(snapshot, name, usual), query)
            case queries.PolicyWarnings():
                return members.local.ask(query)
            case queries.Checks() | queries.Recipes():
                return self._from(usual, query)
        done = members.at_once(members.names, lambda name: self._from(name, query))
        return [row for _, future in done if not future.exception() for row in future.result()]

    def _from(self, name: Name, query: queries.Query[Any]) -> Any:
        return self._members.named(name).ask(query)
