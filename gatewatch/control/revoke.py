"""Ends grants early."""

from collections.abc import Sequence

from gatewatch.control import doors, journal
from gatewatch.control.files import locked
from gatewatch.control.lifecycle import close_grant
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError
from gatewatch.model.grants import Grant
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural


def whom(snapshot: Snapshot, grant: Grant) -> str:
    if grant.session is None:
        return "all sessions"
    session = snapshot.session(grant.session)
    return (session.title if session else grant.session) + grant.and_others


def _describe(snapshot: Snapshot, grant: Grant) -> str:
    return f"{grant.id}  {grant.kind} of {grant.label} in {whom(snapshot, grant)}"


def find_grant(snapshot: Snapshot, text: str) -> Grant:
    """By its id, or the start of it."""
    found = [grant for grant in snapshot.grants if text and grant.id.startswith(text)]
    if len(found) == 1:
        return found[0]
    if not snapshot.grants:
        raise GatewatchError(f"no grant fits {text!r}; none is in force")
    listed = "".join(f"\n  {_describe(snapshot, grant)}" for grant in found or snapshot.grants)
    raise GatewatchError(f"{plural(len(found), 'grant')} fit {text!r}; name one of these:{listed}")


def _revoke(context: Context, grant_id: str) -> bool:
    try:
        with locked(journal.folder(context.paths)):
            if entry := journal.load(context.paths, grant_id):
                close_grant(context.paths, context.db, entry, "revoked", context.snapshot, context.actor)
            return entry is not None
    finally:
        doors.shut_doors(context.paths, grant_id)  # Whatever the state of the journal.


def revoke_grants(context: Context, grant_ids: Sequence[str] | None) -> int:
    """None means all. One that cannot be undone does not keep the others open."""
    paths, revoked, failures = context.paths, 0, []
    if grant_ids is None:
        grant_ids = sorted({*journal.ids(paths), *doors.open_ids(paths)})
    for grant_id in grant_ids:
        try:
            revoked += _revoke(context, grant_id)
        except (OSError, ValueError, GatewatchError) as error:
            failures.append(str(error))
    if failures:
        raise GatewatchError("\n".join(failures))
    return revoked


def _still_open(snapshot: Snapshot, ending: list[Grant]) -> list[str]:
    rest = [grant for grant in snapshot.grants if grant not in ending and grant.kind not in ("end-turn", "note")]
    return [
        f"The gate stays open under {_describe(snapshot, other)}."
        for other in rest
        if any(
            grant.label == other.label and (grant.session is None or other.reaches(grant.session)) for grant in ending
        )
    ]


def plan_revoke(context: Context, grant_ids: Sequence[str]) -> Plan:
    snapshot = context.snapshot
    grants = list({grant.id: grant for grant in (find_grant(snapshot, text) for text in grant_ids)}.values())
    if not grants:
        raise GatewatchError("no grant is in force")

    def apply(context: Context) -> Outcome:
        return Outcome(f"Revoked {plural(revoke_grants(context, [grant.id for grant in grants]), 'grant')}.")

    return Plan(
        "revoke",
        f"Revoke {plural(len(grants), 'grant')}",
        [f"End {_describe(snapshot, grant)}" for grant in grants],
        list(dict.fromkeys(whom(snapshot, grant) for grant in grants)),
        apply,
        _still_open(snapshot, grants),
        sessions=list(dict.fromkeys(grant.session for grant in grants if grant.session)),
        target=", ".join(dict.fromkeys(grant.label for grant in grants)),
    )
