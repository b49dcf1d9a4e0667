"""Compares what is wrong now with what an audience has been told. Pure."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gatewatch.alerts import marks, message
from gatewatch.alerts.decision import Decision, is_ahead
from gatewatch.alerts.host_outages import HostOutages
from gatewatch.alerts.links import Link
from gatewatch.alerts.triggers import Trigger
from gatewatch.config.overnight import AlertsConfig
from gatewatch.model.bypass_window import BypassWindow
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.store.alerts import Told
from gatewatch.store.bypass_windows import in_force

_KEEP = 30 * 86400
_CLOCK_PLAY = 5.0
"""Two measures of a far host's clock differ by less."""

EndedWindows = Callable[[float], list[BypassWindow]]
"""Those of this machine that have ended since a time."""


@dataclass(frozen=True)
class Situation:
    snapshot: Snapshot
    triggers: list[Trigger]
    ripe: Callable[[Trigger, float], bool]
    snoozed: set[str]
    config: AlertsConfig
    links: Sequence[Link] = ()


def snoozed_sessions(snapshot: Snapshot, stored: set[str]) -> set[str]:
    """`stored` is from this machine's database, which is newer than the snapshot and has no say over a far session."""
    far = {session.id for session in snapshot.sessions if session.host}
    return (stored - far) | {key for key, until in snapshot.snoozed.items() if key in far and until >= snapshot.time}


def decide(situation: Situation, told: dict[str, Told], windows: EndedWindows) -> Decision:
    now, result = situation.snapshot.time, Decision()
    situation = replace(situation, triggers=[_as_told(trigger, told) for trigger in situation.triggers])
    HostOutages(situation.links, told, situation.config, now).decide(result)
    groups: dict[str, list[Trigger]] = {}
    for trigger in situation.triggers:
        if trigger.session_id not in situation.snoozed and not trigger.stale:
            groups.setdefault(trigger.group, []).append(trigger)
    for group in groups.values():
        _announce(situation, group, told, result)
    present = {trigger.occurrence for trigger in situation.triggers}
    gone = [row for row in told.values() if row.occurrence not in present]
    _clear(situation, [row for row in gone if row.gates], told, windows, result)
    result.alerts = list(dict.fromkeys(result.alerts))  # One pass can clear both a storm and its override.
    if situation.snapshot.progress is None and not any(state.connecting for state in situation.snapshot.hosts):
        shown = {session.id for session in situation.snapshot.sessions}
        touched = {*result.forget, *(row.occurrence for row in result.save)}
        old = (row.occurrence for row in gone if now - row.told > _KEEP and row.session not in shown)
        result.forget += [key for key in old if key not in touched]
    return result


def _as_told(trigger: Trigger, told: dict[str, Told]) -> Trigger:
    """Under the name that its alert went out by, if that was another."""
    if trigger.occurrence in told:
        return trigger
    if trigger.alias in told:
        return replace(trigger, occurrence=trigger.alias)
    if (
        trigger.host and trigger.kind == "supervisor-down"
    ):  # Its outage is known only by a time, which a new link moves.
        daemon = trigger.occurrence.rpartition("/")[0]
        for key in told:
            name, _, since = key.rpartition("/")
            with suppress(ValueError):
                if name == daemon and abs(float(since) - trigger.since) < _CLOCK_PLAY:
                    return replace(trigger, occurrence=key)
    return trigger


def _announce(situation: Situation, group: list[Trigger], told: dict[str, Told], result: Decision) -> None:
    now, config = situation.snapshot.time, situation.config
    known = [(trigger, told[trigger.occurrence]) for trigger in group if trigger.occurrence in told]
    new = [trigger for trigger in group if trigger.occurrence not in told]
    quiet_for = now - max((row.told for _, row in known), default=0.0)
    live = [(trigger, row) for trigger, row in known if not trigger.session or trigger.session.alive]
    if any(situation.ripe(trigger, now) for trigger in new) and not (live and quiet_for < config.group):
        result.alerts.append(message.trouble(new, now, reminder=False))
        result.save += [
            Told(trigger.occurrence, trigger.session_id, trigger.group, now, 0, _marks(trigger)) for trigger in new
        ]
    elif config.remind and quiet_for >= config.remind and any(row.reminders < config.reminders for _, row in live):
        result.alerts.append(message.trouble([trigger for trigger, _ in live], now, reminder=True))
        result.save += [row._replace(told=now, reminders=row.reminders + 1) for _, row in live]
    else:
        result.save += [mended for trigger, row in known if (mended := _mended(trigger, row, now)) != row]


def _mended(trigger: Trigger, row: Told, now: float) -> Told:
    """Follow a clock that has stepped back, and gates that have since been named or have joined in."""
    if is_ahead(row, now):
        row = row._replace(told=now)
    if row.gates is not None and {gate.key for gate in trigger.gates} - {mark.key for mark in marks.decoded(row.gates)}:
        row = row._replace(gates=_marks(trigger), incident=trigger.group)
    return row


def _marks(trigger: Trigger) -> bytes | None:
    return marks.encoded(trigger.session, trigger.gates)


def _clear(
    situation: Situation, rows: list[Told], told: dict[str, Told], windows: EndedWindows, result: Decision
) -> None:
    snapshot = situation.snapshot
    sessions = {session.id: session for session in snapshot.sessions} if rows else {}
    silent = {state.name for state in snapshot.hosts if not state.reachable}
    connecting = {state.name for state in snapshot.hosts if state.connecting}

    def on(hosts: set[str], row: Told) -> bool:
        """The host that raised it counts too: another may see the session pass, and not the grant that let it."""
        if not hosts:
            return False
        session = sessions.get(row.session)
        return bool(session and session.host in hosts) or any(mark.host in hosts for mark in marks.decoded(row.gates))

    passed: dict[str, list[tuple[Told, Session, list[Gate]]]] = {}
    for row in rows:
        if (session := sessions.get(row.session)) is None or session.stale or on(silent, row):
            continue
        gates = marks.passed(session, marks.decoded(row.gates))
        if any(_was_opened(gate, session, snapshot, windows) for gate in gates):
            # Without the shim's log, a gate that is held open seems to pass. Only a later pass will count.
            result.save.append(row._replace(gates=marks.encoded(session, gates)))
        elif gates:
            passed.setdefault(row.incident, []).append((row, session, gates))
    for incident, members in passed.items():
        held = [trigger for trigger in situation.triggers if trigger.group == incident and trigger.occurrence in told]
        freed = {session.id for _, session, _ in members}
        rest = [row for row in told.values() if row.incident == incident and row.gates and row.session not in freed]
        if any(it.session and not (it.over or it.stale) for it in held) or any(on(connecting, row) for row in rest):
            continue  # Sessions that are still trying, or about to be heard of, will share the news.
        result.save += [row._replace(gates=None) for row, _, _ in members]
        if heard := [(session, gates) for _, session, gates in members if session.id not in situation.snoozed]:
            unknown = {row.session for row in rest if on(silent, row)}
            others = {row.session for row in rest if row.session in sessions} - unknown
            result.alerts.append(message.cleared(heard, len(others), snapshot.time, len(unknown)))


def _was_opened(gate: Gate, session: Session, snapshot: Snapshot, windows: EndedWindows) -> bool:
    """Another host's grant counts only if it names the session, as it can where folders are shared."""
    host = session.host
    grants = [each for each in snapshot.grants if each.host == host or session.id in (each.session, *each.others)]
    own = [grant for grant in grants if grant.opens_a_gate and grant.reaches(session.id)]
    if any(grant.supervisor or _is_named(gate, grant.label) for grant in own):
        return True
    if host and gate.last_open and gate.first_open <= gate.last_pass <= gate.last_open:
        return True  # A grant may have come and gone while the link was down.
    ended = (*snapshot.bypass_windows, *windows(gate.last_pass))
    # A gate that was known by inference loses its label while its entry is out of the settings.
    return any(
        window.covers(gate.event, gate.last_pass) and (gate.definition is None or _is_named(gate, window.gate))
        for window in (*in_force(grants), *ended)
        if window.host == host or session.id in window.sessions
    )


def _is_named(gate: Gate, title: str) -> bool:
    return any(name in title for name in gate.names)
