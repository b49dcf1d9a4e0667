"""Ends grants early."""

from collections.abc import Sequence

from gatewatch.control.grants import journal, rechecks
from gatewatch.control.grants.means import every_means, means_of
from gatewatch.control.grants.open_close import close_grant, known_projects, open_ids
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.model.grants import Grant
from gatewatch.model.snapshot import Snapshot
from gatewatch.system.files import locked
from gatewatch.text import plural


def _describe(snapshot: Snapshot, grant: Grant) -> str:
    return f"{grant.id}  {grant.noun} of {grant.label} in {snapshot.whom(grant)}"


def find_grant(snapshot: Snapshot, text: str) -> Grant:
    """By its id, or the start of it."""
    found = [grant for grant in snapshot.grants if text and grant.id.startswith(text)]
    if len(found) == 1:
        return found[0]
    if not snapshot.grants:
        raise GatewatchError(f"no grant fits {text!r}; none is in force")
    listed = "".join(f"\n  {_describe(snapshot, grant)}" for grant in found or snapshot.grants)
    fitting = f"{len(found)} grants fit" if found else "no grant fits"
    raise GatewatchError(f"{fitting} {text!r}; name one of these:{listed}")


def _revoke(context: Context, grant_id: str) -> bool:
    try:
        with locked(context.paths.journal_dir):
            if entry := journal.load(context.paths, grant_id):
                close_grant(context.paths, context.db, entry, "revoked", context.snapshot, context.actor)
            return entry is not None
    finally:
        for means in every_means(context.paths):
            means.shut(grant_id)  # Whatever the state of the journal.


def revoke_grants(context: Context, grant_ids: Sequence[str] | None) -> int:
    """None means all. One that cannot be undone does not keep the others open."""
    paths, revoked, failures = context.paths, 0, []
    for grant_id in open_ids(paths) if grant_ids is None else grant_ids:
        try:
            revoked += _revoke(context, grant_id)
        except (OSError, ValueError, GatewatchError) as error:
            failures.append(str(error))
    if failures:
        raise GatewatchError("\n".join(failures))
    return revoked


def _still_open(snapshot: Snapshot, ending: list[Grant]) -> list[str]:
    rest = [grant for grant in snapshot.grants if grant not in ending and grant.opens_a_gate]
    return [
        f"The gate stays open under {_describe(snapshot, other)}."
        for other in rest
        if any(
            grant.label == other.label and (grant.session is None or other.reaches(grant.session)) for grant in ending
        )
    ]


def plan_revoke(context: Context, grant_ids: Sequence[str]) -> Plan:
    paths, snapshot, entries = context.paths, context.snapshot, journal.entries(context.paths)
    reopened = rechecks.reopened(paths, rechecks.load_all(paths), entries, known_projects(snapshot))
    again = [(each, file) for each, file in reopened if each.grant.id.startswith(tuple(filter(None, grant_ids)))]
    in_force = [text for text in grant_ids if not (text and any(each.grant.id.startswith(text) for each, _ in again))]
    grants = list({grant.id: grant for grant in (find_grant(snapshot, text) for text in in_force)}.values())
    both = [*grants, *(each.grant for each, _ in again)]
    if not both:
        raise GatewatchError("no grant is in force")
    ending = (entry for entry in entries if any(entry.grant.id == grant.id for grant in grants))
    changed = [*((each.entry, file) for each, file in again), *((entry, entry.changed_file) for entry in ending)]
    shutting = [means_of(paths, entry).shutting(entry, file) for entry, file in changed]

    def apply(context: Context) -> Outcome:
        revoked = revoke_grants(context, [grant.id for grant in grants])
        for recheck, file in again:
            rechecks.shut_again(context.paths, recheck, file)
        committed = rechecks.committed_open(context.paths, known_projects(context.snapshot))
        return Outcome("\n".join([f"Revoked {plural(revoked + len(again), 'grant')}.", *committed]))

    return Plan(
        "revoke",
        f"Revoke {plural(len(both), 'grant')}",
        [*(f"End {_describe(snapshot, grant)}" for grant in grants), *(change for change, _ in shutting[: len(again)])],
        list(dict.fromkeys(snapshot.whom(grant) for grant in both)),
        apply,
        [*_still_open(snapshot, grants), *(warning for _, warning in shutting if warning)],
        sessions=list(dict.fromkeys(grant.session for grant in both if grant.session)),
        target=", ".join(dict.fromkeys(grant.label for grant in both)),
    )


def plan_accept(context: Context, grant_ids: Sequence[str]) -> Plan:
    """For a hook that the operator has removed or rewritten on purpose since its grant ended."""
    wanted = tuple(filter(None, grant_ids))
    checked = [each for each in rechecks.load_all(context.paths) if each.grant.id.startswith(wanted)]
    if not checked:
        raise GatewatchError("no file is being checked for that grant; `gatewatch doctor` names those that are open")

    def apply(context: Context) -> Outcome:
        for recheck in checked:
            rechecks.forget(context.paths, recheck)
        return Outcome("gatewatch no longer checks it.")

    changes = [f"Stop checking {each.file} for {each.grant.label}" for each in checked]
    reach, target = ["Every session that reads the file"], ", ".join(each.grant.label for each in checked)
    return Plan("accept", "Accept the file as it is", changes, reach, apply, ["The gate stays open."], target=target)
