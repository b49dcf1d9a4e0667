"""What in a snapshot deserves an alert, and when it has been held back long enough."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gatewatch.config.overnight import AlertsConfig
from gatewatch.masking import mask
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Incident, Snapshot

_SETTLE = 3.0
"""A client's last records can be read after its process is seen to be gone, which looks like a death."""


@dataclass(frozen=True)
class Trigger:
    """One finding or death in one session, a supervisor that is down, or an alarm."""

    occurrence: str
    """The same in every process and after a restart, whatever the clock does."""
    kind: str
    since: float
    incident: Incident | None
    session: Session | None = None
    finding: Finding | None = None
    alarm: str = ""

    @property
    def group(self) -> str:
        """It is stored, and an incident's key may hold a hook's command."""
        return mask(self.incident.key) if self.incident else self.occurrence

    @property
    def session_id(self) -> str:
        return self.session.id if self.session else ""

    @property
    def gates(self) -> list[Gate]:
        return self.session.gates_of(self.finding) if self.session and self.finding else []

    @property
    def over(self) -> bool:
        """The agent has stopped trying."""
        if (session := self.session) is None:
            return False
        return not session.alive or (session.turn.ending is not None and not session.awaits_subagent)

    @property
    def attended(self) -> bool:
        """Somebody has just typed in the session, and may be about to try again."""
        return (
            self.session is not None and self.session.alive and self.session.turn.ending in ("refused", "interrupted")
        )


def streak_of(session: Session, finding: Finding) -> int:
    return max([finding.count, *(gate.streak for gate in session.gates_of(finding))])


def occurrence(session: Session, finding: Finding) -> str:
    turn = finding.subagent or f"{session.turn.started:.3f}"
    return f"{session.id}/{turn}/{finding.kind}/{finding.since:.3f}"


def _news(session: Session, finding: Finding) -> str:
    """A hook that goes on crashing holds nobody, so it is not news again at each turn."""
    if finding.kind == "broken-hook" and any(gate.crash_streak for gate in session.gates_of(finding)):
        return f"{session.id}/{finding.gates[0]}/{finding.kind}/{finding.since:.3f}"
    return occurrence(session, finding)


def _triggers_in(snapshot: Snapshot, sessions: list[Session]) -> Iterator[Trigger]:
    for session in sessions:
        death = None
        if session.state == "died":
            death = _incident(snapshot, session, "died", [])
            yield Trigger(
                f"{session.id}/{session.turn.started:.3f}/died", "died", session.last_activity, death, session
            )
        for finding in session.findings:
            if finding.severity != "hint":
                incident = death or _incident(snapshot, session, finding.kind, finding.gates)
                yield Trigger(_news(session, finding), finding.kind, finding.since, incident, session, finding)
    for incident in snapshot.incidents:
        if incident.kind == "supervisor-down":
            yield Trigger(
                f"supervisor/{incident.supervisor}/{incident.since:.3f}", incident.kind, incident.since, incident
            )
    for notice in snapshot.notices:
        if notice.level == "alarm":
            yield Trigger(
                f"alarm/{mask(notice.occurrence or notice.text)}", "alarm", snapshot.time, None, alarm=notice.text
            )


def _incident(snapshot: Snapshot, session: Session, kind: str, gates: list[str]) -> Incident | None:
    """The incident that holds these gates, a supervisor's first; without gates, the one of this kind."""
    holding = [incident for incident in snapshot.incidents if session.id in incident.sessions]
    for key in gates:
        if found := [incident for incident in holding if (session.id, key) in incident.gates]:
            return max(found, key=lambda incident: (bool(incident.supervisor), incident.severity == "stuck"))
    return next((incident for incident in holding if incident.kind == kind), None)


class SessionsSeen:
    """Follows snapshots, and leaves out the sessions that had finished before it began."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._began: float | None = None
        self._finished_before: dict[str, float] = {}
        self._seen_running: set[str] = set()

    def sessions(self, snapshot: Snapshot) -> list[Session]:
        first = self._began is None
        if self._began is None:
            self._began = self._monotonic()
        began = snapshot.time - (self._monotonic() - self._began)
        for session in snapshot.sessions:
            if session.id in self._seen_running:
                continue
            known = self._finished_before.get(session.id)
            ran_meanwhile = not first and session.last_activity >= began and session.last_activity != known
            if session.alive or ran_meanwhile:
                self._seen_running.add(session.id)
            else:
                self._finished_before[session.id] = session.last_activity
        return [session for session in snapshot.sessions if session.id in self._seen_running]


class Triggers:
    """Follows snapshots, and knows how long it has seen each trigger."""

    def __init__(self, config: AlertsConfig, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.config = config
        self._monotonic = monotonic
        self._seen = SessionsSeen(monotonic)
        self._first_seen: dict[str, float] = {}

    def current(self, snapshot: Snapshot) -> list[Trigger]:
        found = list(_triggers_in(snapshot, self._seen.sessions(snapshot)))
        now = self._monotonic()
        self._first_seen = {trigger.occurrence: self._first_seen.get(trigger.occurrence, now) for trigger in found}
        return found

    def ripe(self, trigger: Trigger, now: float) -> bool:
        seen_for = self._monotonic() - self._first_seen[trigger.occurrence]
        if trigger.session and trigger.session.state == "died":
            return seen_for >= _SETTLE
        if trigger.session and trigger.finding and streak_of(trigger.session, trigger.finding) >= self.config.streak:
            return True
        # Either clock may fall short: the wall clock steps back, and the other stands still in sleep.
        return (trigger.over and not trigger.attended) or max(seen_for, now - trigger.since) >= self.config.after
