"""The findings that come from what a live session's processes are doing."""

from gatewatch.config import Config
from gatewatch.detect.questions import open_questions
from gatewatch.detect.stalls import Silence
from gatewatch.detect.tracker import Tracker
from gatewatch.events import ToolCall
from gatewatch.masking import mask
from gatewatch.model.finding import Finding
from gatewatch.model.process import Presence
from gatewatch.model.session import Session
from gatewatch.text import one_line


def add_process_findings(
    session: Session,
    presence: Presence,
    threads: dict[str | None, Tracker],
    config: Config,
    now: float,
    awake_since: float,
) -> list[float]:
    """Returns the time at which one would next appear."""
    calls = [call for thread in threads.values() if thread.turn.ending is None for call in thread.calls.values()]
    call = max(calls, key=lambda call: call.time, default=None)
    if session.state == "waiting":
        since = presence.status_since or session.last_activity
        if presence.prompts != ():
            session.questions = open_questions(presence.waiting_for, threads.values(), session.process)
        if now >= since + config.detect.waiting_after:
            session.findings.append(waiting(presence, since, call))
        return [since + config.detect.waiting_after]
    # Time spent at a prompt, or asleep, is no stall.
    since, patience = max(session.last_activity, presence.status_since, awake_since), config.detect.stalled_after
    if since and now >= since + patience:
        silence = Silence(session, list(threads.values()), call, since)
        if now >= (since := silence.began()) + patience:
            session.findings += filter(None, [silence.finding(config)])
    return [since + patience]


def waiting(presence: Presence, since: float, call: ToolCall | None) -> Finding:
    what = one_line(mask(presence.waiting_for), 60) or "an answer"
    asked = one_line(call.input if call.shell else f"{call.tool} {call.input}", 200) if call else ""
    finding = Finding.of(
        "waiting",
        f"The session is waiting for a person: {what}.",
        "Nothing happens until somebody answers in its terminal.",
        "Attach to it and answer.",
        since,
    )
    finding.subject = f"approve: {asked}" if asked and "permission" in what else what
    finding.evidence = [asked] if asked else []
    return finding
