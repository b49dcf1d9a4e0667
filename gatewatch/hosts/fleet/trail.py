"""The audit trails of all hosts as one, and what came of grants."""

from functools import partial
from itertools import chain

from gatewatch.hosts import queries
from gatewatch.hosts.fleet.copies import once
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Members, Name
from gatewatch.hosts.fleet.paging import first_rows, reach
from gatewatch.model.audit import AuditEntry
from gatewatch.model.snapshot import Snapshot

_LATEST_GRANTS = 500


def audit_trail(gathering: Gathering, query: queries.AuditTrail) -> list[AuditEntry]:
    """Hosts that are not wanted are asked too, since a row that one of them shares may be its own."""
    needed = count = reach(query.limit, query.offset)
    names = _concerned(gathering, query.session)
    while True:
        found = gathering.each(partial(first_rows, gathering, query=query, count=count, key=_identity), names)
        rows = once(gathering, chain(*found.values()), _identity, lambda row: row.session.partition(" ")[0])
        more = any(len(part) == count for name, part in found.items() if gathering.wants(name))
        if not (count and needed and more and len(rows) < needed):
            return sorted(rows, key=lambda row: -row.time)[query.offset : needed]
        count *= 4


def _identity(row: AuditEntry) -> object:
    return row.mark or (row.host, row.id)


def _concerned(gathering: Gathering, session: str) -> list[Name]:
    """A known session's id goes only to hosts that know it. One that is down is named as missing all the same."""
    if not (session and gathering.snapshot.session(session)):
        return gathering.everyone
    far = gathering.members.far
    return [
        name
        for name in gathering.everyone
        if name is None or far[name].state.down or far[name].snapshot.session(session)
    ]


def grant_results(members: Members, snapshot: Snapshot, grants: list[str]) -> list[AuditEntry]:
    """A host is told only the ids of its own grants. A grant whose host does not answer has no row."""
    holders = {grant.id: grant.host for grant in (*snapshot.grants, *snapshot.reopened) if grant.id in grants}
    ended = [grant for grant in grants if grant not in holders]

    def results(name: Name) -> list[AuditEntry]:
        own, ask = [grant for grant, host in holders.items() if host == name], members.named(name).ask
        rows = ask(queries.GrantResults(own)) if own else []
        if ended:
            rows += ask(queries.LatestGrants(_LATEST_GRANTS) if name else queries.GrantResults(ended))
        return [row for row in rows if row.grant in own or row.grant in ended]

    names = snapshot.host_names
    found: dict[str, AuditEntry] = {}
    for name, future in members.at_once([name for name in names if ended or name in holders.values()], results):
        if name is None or not future.exception():
            found = {row.grant: row for row in future.result()} | found
        if found.keys() >= set(grants):
            break
    return [found[grant] for grant in grants if grant in found]
