"""What a hook on a stop is told about it, for any client."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.transcript_end import latest_events
from gatewatch.events import STOP_EVENTS, OwnWords, Prompt, Prose, Refused, Reply, Thread
from gatewatch.model.session import Session


def stop_fields(session: Session, subagent: str | None, stop: Refused) -> Record:
    """Many gates pass once a stop of the turn has been blocked, so the first must not be given as a later one."""
    active, blocked, text = False, False, ""
    for event in latest_events(session.files.get(subagent or "", ""), session.format, session.id, subagent):
        if isinstance(event, Thread) or event.time > stop.time or (isinstance(event, Refused) and event.id == stop.id):
            break
        if isinstance(event, Prompt):
            blocked = False
        elif isinstance(event, Reply):
            active, text = blocked, ""
        elif isinstance(event, Prose):
            text = event.text
        elif isinstance(event, Refused):
            blocked = blocked or event.event in STOP_EVENTS or event.effect == "stop"
        elif isinstance(event, OwnWords):
            blocked = blocked or event.holds_stop
    return {"stop_hook_active": active, "last_assistant_message": text}
