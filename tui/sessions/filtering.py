"""Which sessions the filter line keeps."""

from gatewatch.detect.status_word import status_word
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.hosts.wording import named
from gatewatch.tui.spans import matches


def work_text(session: Session) -> str:
    return f"{session.place} {session.branch} {session.task}"


def host_text(session: Session, snapshot: Snapshot) -> str:
    return f"{named(snapshot, session.host)} {session.container} {'stale' * session.stale}"


def is_wanted(session: Session, filter_text: str, snapshot: Snapshot) -> bool:
    return matches(
        filter_text,
        *(status_word(session), session.state, "stuck" if session.stuck else ""),
        *(
            session.title,
            session.name,
            session.project,
            session.repository,
            session.id,
            session.agent,
            work_text(session),
            host_text(session, snapshot),
        ),
        *(f"{finding.kind} {finding.subject}" for finding in session.findings),
        *(f"{gate.event} {gate.search_text}" for gate in session.gates if gate.blocks or gate.crashes),
        *(subagent.title for subagent in session.subagents),
    )
