"""What in a snapshot deserves an alert, and when it has been held back long enough."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

from gatewatch.alerts.links import Links
from gatewatch.config.overnight import AlertsConfig
from gatewatch.masking import mask
from gatewatch.model.carrying import same_end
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
    host: str | None = None
    stale: bool = False
    """Its host does not answer, so it is neither news nor known to be over."""
    alias: str = ""
    """Its occurrence as seen from the other end of a link. Where folders are shared, either end may speak for it."""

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


def _moment(session: Session, time: float, far: bool) -> str:
    """A far host's times move whenever its clock is measured again, but not against the start of their session."""
    return f"{time - session.started:+.3f}" if far and time else f"{time:.3f}"


def occurrence(session: Session, finding: Finding, far: bool = False) -> str:
    turn = finding.subagent or _moment(session, session.turn.started, far)
    return f"{session.id}/{turn}/{finding.kind}/{_moment(session, finding.since, far)}"


def _news(session: Session, finding: Finding | None, far: bool) -> str:
    """A hook that goes on crashing holds nobody, so it is not news again at each turn."""
    if finding is None:
        return f"{session.id}/{_moment(session, session.turn.started, far)}/died"
    if finding.kind == "broken-hook" and any(gate.crash_streak for gate in session.gates_of(finding)):
        return f"{session.id}/{finding.gates[0]}/{finding.kind}/{_moment(session, finding.since, far)}"
    return occurrence(session, finding, far)


def _in_session(session: Session, finding: Finding | None, incident: Incident | None) -> Trigger:
    """With no finding, its death."""
    kind, since = (finding.kind, finding.since) if finding else ("died", session.last_activity)
    news, alias = (_news(session, finding, far) for far in (bool(session.host), not session.host))
    return Trigger(news, kind, since, incident, session, finding, host=session.host, stale=session.stale, alias=alias)


def _triggers_in(snapshot: Snapshot, sessions: list[Session]) -> Iterator[Trigger]:
    holding: dict[str, list[Incident]] = {}
    for incident in snapshot.incidents:
        for key in incident.sessions:
            holding.setdefault(key, []).append(incident)
    for session in sessions:
        death, own = None, holding.get(session.id, [])
        if session.state == "died":
            death = _incident(own, session, "died", [])
            yield _in_session(session, None, death)
        for finding in session.findings:
            if finding.severity != "hint":
                yield _in_session(session, finding, death or _incident(own, session, finding.kind, finding.gates))
    silent = {state.name for state in snapshot.hosts if not state.reachable}
    for incident in snapshot.incidents:
        if incident.kind == "supervisor-down":
            host = incident.host
            news = f"supervisor{f' on {host}' if host else ''}/{incident.supervisor}/{incident.since:.3f}"
            yield Trigger(news, incident.kind, incident.since, incident, host=host, stale=host in silent)
    for notice in snapshot.notices:
        if notice.level == "alarm":
            news, host = f"alarm/{mask(notice.occurrence or notice.text)}", notice.host
            yield Trigger(news, "alarm", snapshot.time, None, alarm=notice.text, host=host, stale=host in silent)


def _incident(holding: list[Incident], session: Session, kind: str, gates: list[str]) -> Incident | None:
    """The incident that holds these gates, a supervisor's first; without gates, the one of this kind."""
    for key in gates:
        if found := [incident for incident in holding if (session.id, key) in incident.gates]:
            return max(found, key=lambda incident: (bool(incident.supervisor), incident.severity == "stuck"))
    return next((incident for incident in holding if incident.kind == kind), None)


class SessionsSeen:
    """Follows snapshots, and leaves out the sessions that had finished before it began to follow their host."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._began: dict[str | None, float] = {}
        self._finished_before: dict[str, float] = {}
        self._seen_running: set[str] = set()
        self._listed: list[Session] = []

    def sessions(self, snapshot: Snapshot) -> list[Session]:
        before, now = self._began, self._monotonic()
        self._began = {host: before.get(host, now) for host in (None, *(state.name for state in snapshot.hosts))}
        listed, self._listed = self._listed, snapshot.sessions
        for session in snapshot.sessions[: len(snapshot.sessions) - same_end(listed, snapshot.sessions)]:
            if session.id in self._seen_running:
                continue
            known = self._finished_before.get(session.id)
            began = snapshot.time - (now - before[session.host]) if session.host in before else inf
            ran_meanwhile = session.last_activity >= began and session.last_activity != known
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
        self.links = Links(monotonic)

    def current(self, snapshot: Snapshot) -> list[Trigger]:
        self.links.observe(snapshot, self.config.after)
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
