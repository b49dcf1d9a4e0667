"""Plans that change gatewatch's own state, and no session."""

import time

from msgspec.structs import replace

from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import LONGEST_SNOOZE, Outcome
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.history.purge import compact, doomed, drop_summaries, erase
from gatewatch.model.history import Filter
from gatewatch.model.session import Session
from gatewatch.store import alerts, database, dismissals, salvage
from gatewatch.system import service_units
from gatewatch.system.watch_unit import watch_service
from gatewatch.text import plural
from gatewatch.times import local_time, short_duration


def plan_snooze(session: Session, seconds: float) -> Plan:
    if not 0 <= seconds <= LONGEST_SNOOZE:
        raise UsageError("a snooze lasts at most 30d")

    def apply(context: Context) -> Outcome:
        if database.in_memory(context.db):
            raise GatewatchError(f"the snooze cannot be saved. {' '.join(database.notices(context.db))}")
        until = seconds and time.time() + seconds
        alerts.snooze(context.db, session.id, until)
        snoozed = f"snoozed for {short_duration(seconds)}, until {local_time(until, '%a %H:%M')}"
        return Outcome(f"Alerts for {session.title} are {snoozed if seconds else 'on again'}.")

    if not seconds:
        return Plan("unsnooze", "End the snooze", ["its alerts go out again"], [session.label], apply, [], [session.id])
    change = f"it rings no bell and sends no alert for {short_duration(seconds)}; policies go on"
    return Plan("snooze", "Snooze", [change], [session.label], apply, sessions=[session.id])


def plan_dismiss(context: Context, session: Session, dismissed: bool) -> Plan:
    refuse(session.why_not_dismiss if dismissed else "")
    if not dismissed and session.id not in context.snapshot.dismissed:
        raise GatewatchError(f"{session.title} is not dismissed")

    def apply(context: Context) -> Outcome:
        dismissals.save(context.paths, session, dismissed)
        state = "dismissed, and now among the old sessions" if dismissed else "listed again"
        return Outcome(f"{session.title} is {state}.")

    change = "it leaves the list until it does something new; its history stays" if dismissed else "it is listed again"
    action, title = ("dismiss", "Dismiss") if dismissed else ("undismiss", "Restore")
    return Plan(action, title, [change], [session.label], apply, sessions=[session.id])


def plan_watcher(context: Context, arguments: list[str], manager: service_units.Manager) -> Plan:
    service = watch_service(context.paths, arguments)

    def apply(context: Context) -> Outcome:
        path = service_units.write_unit(context.paths, service, manager)
        try:
            warnings = service_units.activate(context.paths, service.name, manager)
        except GatewatchError as error:
            raise GatewatchError(f"{path} is written but not started: {error}") from None
        return Outcome("\n".join([f"{path} is installed and started. It logs to {service.log}.", *warnings]))

    return Plan("watch service", "Install the watcher", [], [], apply, target=service.name)


def plan_purge(context: Context, wanted: Filter, by_names: bool) -> Plan:
    """It names no filter, since the plan goes into the audit trail and a filter may be the secret itself."""
    if database.in_memory(context.db):
        raise GatewatchError(f"nothing was purged. {database.notices(context.db)[-1]}")
    listed = doomed(context.db, wanted)
    literal = set(listed if by_names else doomed(context.db, replace(wanted, by_names=False)))
    found = [one for one in listed if one in literal]
    kept = len(listed) - len(found)
    spared = [f"--by-names also takes {kept:,} found only by gate name, task, repository or branch"] * bool(kept)
    if not found:
        title = " ".join(["No refusal matches; nothing was purged.", *spared])
        return Plan("purge", title, [], [], lambda _: Outcome("Nothing was purged."))
    count, sessions = plural(len(found), "refusal"), {one.session for one in found}
    first, last = (local_time(one.time, "%Y-%m-%d %H:%M") for one in (found[0], found[-1]))

    def apply(context: Context) -> Outcome:
        erase(context.db, [one.id for one in found])
        drop_summaries(context.db, sessions)
        if compact(context.db):
            return Outcome(f"Purged {count}.")
        return Outcome(f"Purged {count}. Their text stays in the database's log until other gatewatch processes exit.")

    return Plan(
        action="purge",
        title=f"Purge {count}",
        changes=[f"deletes them for good, from {first} to {last}"],
        reach=[f"the history of {plural(len(sessions), 'session')}"],
        apply=apply,
        warnings=[
            *spared,
            "transcripts are not touched; while one exists, `status` reads its latest refusals again",
            *(f"{path} may still hold them; delete it yourself" for path in salvage.set_aside(context.paths.database)),
        ],
        target=count,
    )
