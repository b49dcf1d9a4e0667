"""The findings that need no gate: how the turn went, and what the process is doing."""

from collections.abc import Iterator

from gatewatch.config import Config
from gatewatch.detect.tracker import Tracker
from gatewatch.events import ToolCall
from gatewatch.masking import mask
from gatewatch.model.process import Child, Presence
from gatewatch.model.session import SEVERITY, Finding, Gate, Turn
from gatewatch.text import one_line

_BUSY_CPU = 1.0
_CLOCK_SLACK = 5.0


def _finding(kind: str, summary: str, explanation: str, action: str, since: float) -> Finding:
    return Finding(kind, SEVERITY[kind], summary, explanation, action, since=since)


def turn_findings(thread: Tracker, turn: Turn, config: Config) -> Iterator[Finding]:
    state = thread.turn
    if state.ending == "api-error":
        text = one_line(state.ending_text, 300)
        finding = _finding(
            "api-error",
            f"The turn ended on an API error: {one_line(text.removeprefix('API Error: '), 120)}",
            "No gate is involved, and the agent does not retry by itself.",
            "Wait out the limit or mend the login, then resume the session.",
            state.ended,
        )
        finding.evidence, finding.subject = [text], one_line(text.removeprefix("API Error: "), 60)
        yield finding
    if turn.failures >= config.detect.failures:
        finding = _finding(
            "failure-pileup",
            f"{turn.failures:,} tool calls have failed in this turn.",
            "Failures are part of normal work, so this is only a hint.",
            "See whether they share a cause.",
            state.first_failure,
        )
        finding.evidence, finding.count = [one_line(text, 200) for text in state.failure_texts], turn.failures
        yield finding
    if turn.retry_score >= config.retry.threshold:
        finding = _finding(
            "retry-narration",
            f"The agent keeps talking of trying again (score {turn.retry_score}).",
            "Phrases are weak evidence, so this is only a hint.",
            "See whether it is repeating itself.",
            state.started,
        )
        finding.evidence, finding.count = turn.retry_phrases, turn.retry_score
        yield finding


def waiting(presence: Presence, since: float, call: ToolCall | None) -> Finding:
    what = one_line(mask(presence.waiting_for), 60) or "an answer"
    asked = one_line(call.input if call.shell else f"{call.tool} {call.input}", 200) if call else ""
    finding = _finding(
        "waiting",
        f"The session is waiting for a person: {what}.",
        "Nothing happens until somebody answers in its terminal.",
        "Attach to it and answer.",
        since,
    )
    finding.subject = f"approve: {asked}" if asked and "permission" in what else what
    finding.evidence = [asked] if asked else []
    return finding


def stalled(presence: Presence, since: float, call: ToolCall | None, gates: list[Gate]) -> Finding | None:
    children = presence.process.children if presence.process else ()
    # Until a child has been sampled twice, it may be busy.
    if any(child.cpu is None or child.cpu >= _BUSY_CPU for child in children):
        return None
    hung = next((gate for gate in gates if gate.running), None)
    child = _awaited(children, min(since, call.time if call else since) - _CLOCK_SLACK)
    if hung:
        cause, subject = f"its {hung.event} hook {hung.label}", f"hung: {hung.label}"
    elif child:
        cause, subject = f"`{one_line(child.command, 80)}` (pid {child.pid})", one_line(child.command, 60)
    else:
        cause, subject = "the model or the network; it has no child process of this turn", "no reply"
    finding = _finding(
        "stalled",
        f"The session has gone silent, waiting for {cause}.",
        "It is busy, but it writes nothing and none of its child processes uses the CPU.",
        "",
        since,
    )
    finding.subject, finding.gates = subject, [hung.key] if hung else []
    finding.evidence = [f"pid {child.pid}: {one_line(child.command, 200)}"] if child else []
    finding.evidence += [f"{call.tool}: {one_line(call.input, 200)}"] if call else []
    return finding


def _awaited(children: tuple[Child, ...], since: float) -> Child | None:
    """The youngest process that has none of its own. One that is older than the silence is a server, not the cause."""
    parents = {child.parent for child in children}
    leaves = [child for child in children if child.pid not in parents and child.started >= since]
    return max(leaves, key=lambda child: child.started, default=None)
