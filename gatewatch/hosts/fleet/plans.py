"""One preview and one ticket for the plans that a request needs on its hosts."""

import dataclasses
import os
import threading
from collections import OrderedDict
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.control.requests import Attempt, Confirmer, Enable, Outcome, Preview, Request, Revoke
from gatewatch.errors import GatewatchError, UnknownOutcome
from gatewatch.hosts.fleet.members import Member, Members, Name
from gatewatch.model.hosts import host_label

_MOST_KEPT = 200
_SHUTTING = ("revoke", "supervisor-enable")


class _Kept(NamedTuple):
    parts: dict[Name, tuple[Member, Preview]]
    """A plan stays with the link that made it, even if the config gives its name to another."""
    left_out: dict[Name, BaseException]


class Plans:
    def __init__(self, members: Members) -> None:
        self._members, self._lock = members, threading.Lock()
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    def plan(self, parts: dict[Name, Request]) -> Preview:
        """It fails if any host does, so that no preview shows less than was asked for. Shutting gates goes on."""
        hosts = {name: self._members.named(name) for name in parts}
        if list(hosts) == [None]:
            return self._members.local.plan(parts[None])
        done = dict(self._members.at_once(parts, lambda name: hosts[name].plan(parts[name])))
        failed = {name: error for name in parts if (error := done[name].exception())}
        if failed and (len(failed) == len(parts) or not isinstance(next(iter(parts.values())), Revoke | Enable)):
            raise next(iter(failed.values()))
        previews = {name: done[name].result() for name in parts if name not in failed}
        ticket = os.urandom(8).hex()
        with self._lock:
            self._kept[ticket] = _Kept({name: (hosts[name], previews[name]) for name in previews}, failed)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        preview = _joined(ticket, previews)
        return replace(preview, warnings=[*preview.warnings, *(f"Left out: {line}" for line in _errors(failed))])

    def authorise(self, attempt: Attempt) -> None:
        self._members.local.authorise(attempt)
        kept = self._kept.get(attempt.ticket)
        for name, (host, preview) in kept.parts.items() if kept else ():
            if name is not None and attempt.action not in _SHUTTING:  # `execute` tells of a host that refuses those.
                host.authorise(_attempt(preview, attempt.confirmed_by))

    def execute(self, ticket: str) -> Outcome:
        with self._lock:
            kept = self._kept.pop(ticket, None)
        if kept is None:
            return self._members.local.execute(ticket)
        parts = kept.parts
        self._members.local.authorise(_attempt(_joined(ticket, {name: part[1] for name, part in parts.items()})))
        done = dict(self._members.at_once(parts, lambda name: parts[name][0].execute(parts[name][1].ticket)))
        if len(parts) == 1 and not kept.left_out:
            ((name, (_, preview)),) = parts.items()
            outcome = done[name].result()
            # With no change to preview, nothing else tells where a printed command is to be run.
            return outcome if preview.changes else dataclasses.replace(outcome, message=f"On {name}: {outcome.message}")
        errors = kept.left_out | {name: error for name in parts if (error := done[name].exception())}
        outcomes = {name: done[name].result() for name in parts if name not in errors}
        lines = [f"{host_label(name)}: {outcome.message}" for name, outcome in outcomes.items()]
        if errors:
            lines += _errors(errors)
            unknown = any(isinstance(error, UnknownOutcome) for error in errors.values())
            raise (UnknownOutcome if unknown else GatewatchError)("\n".join(lines))
        results = {outcome.result for outcome in outcomes.values()}
        worst = next((result for result in ("no effect", "pending") if result in results), results.pop())
        return Outcome("\n".join(lines), [grant for each in outcomes.values() for grant in each.grants], result=worst)


def _errors(errors: dict[Name, BaseException]) -> list[str]:
    return [f"{host_label(name)}: {str(error).removeprefix(f'{name}: ')}" for name, error in errors.items()]


def _attempt(preview: Preview, by: Confirmer = "person") -> Attempt:
    return Attempt(preview.action, by, preview.sessions, preview.target, preview.reason)


def _joined(ticket: str, previews: dict[Name, Preview]) -> Preview:
    (name, first), *others = previews.items()
    if not others:
        return replace(
            first, ticket=ticket, title=f"{first.title}, on {name}" if name and first.changes else first.title
        )

    def lines(field: str) -> list[str]:
        return [f"{host_label(name)}: {line}" for name, each in previews.items() for line in getattr(each, field)]

    return replace(
        first,
        ticket=ticket,
        title=f"{first.action.replace('-', ' ').capitalize()} on {len(previews)} hosts",
        changes=lines("changes"),
        reach=lines("reach"),
        warnings=lines("warnings"),
        sessions=[session for each in previews.values() for session in each.sessions],
        target=", ".join(dict.fromkeys(each.target for each in previews.values())),
        calls={key: call for each in previews.values() for key, call in each.calls.items()},
    )
