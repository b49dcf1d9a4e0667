"""The findings about how the turn went."""

from collections.abc import Iterator

from gatewatch.config import Config
from gatewatch.detect.api_errors import api_error
from gatewatch.detect.dead_ends import WORDS
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.hook_names import hook_name
from gatewatch.detect.tracker import Tracker, TurnState
from gatewatch.detect.tries import Run
from gatewatch.hook_events import holds
from gatewatch.model.finding import Finding
from gatewatch.model.session import Turn
from gatewatch.text import one_line


def turn_findings(thread: Tracker, turn: Turn, evidence: list[Evidence], config: Config) -> Iterator[Finding]:
    state, run = thread.turn, thread.tries.dead_end
    if run and run.replies >= config.detect.lockout_tries:
        yield _dead_end(run, thread.at.tokens)
    if state.ending == "api-error":
        yield api_error(state)
    if state.ending == "halted" and state.halted_at and holds(state.halted_at) not in ("stop", "prompt"):
        yield _halted(state, evidence)
    if (failures := turn.failures - state.rejections) >= config.detect.failures:
        finding = Finding.of(
            "failure-pileup",
            f"{failures:,} tool calls have failed in this turn.",
            "Failures are part of normal work, so this is only a hint.",
            "See whether they share a cause.",
            state.first_failure,
        )
        finding.evidence, finding.count = [one_line(text, 200) for text in state.failure_texts], failures
        yield finding
    if turn.retry_score >= config.retry.threshold:
        finding = Finding.of(
            "retry-narration",
            f"The agent keeps talking of trying again (score {turn.retry_score}).",
            "Phrases are weak evidence, so this is only a hint.",
            "See whether it is repeating itself.",
            state.started,
        )
        finding.evidence, finding.count = turn.retry_phrases, turn.retry_score
        yield finding


def _dead_end(run: Run, tokens: int) -> Finding:
    words = WORDS[run.cause]
    summary = f"{words.summary} in {run.replies:,} replies running."
    finding = Finding.of("dead-end", summary, "No hook is involved, so no bypass helps.", words.action, run.since)
    finding.evidence, finding.subject = [run.message, *dict.fromkeys(run.calls)], words.subject
    finding.count, finding.tokens = run.replies, tokens - run.tokens_at_start
    return finding


def _halted(state: TurnState, evidence: list[Evidence]) -> Finding:
    met = [found for found in evidence if found.gate.event == state.halted_at and found.blocked_this_turn]
    halting = [found.gate for found in met if found.effect == "halt"] or [found.gate for found in met]
    gate = halting[0] if len(halting) == 1 else None
    name = gate.label if gate and gate.hook and state.halted_by in (None, "", gate.hook) else ""
    name = name or (hook_name(state.halted_by) if state.halted_by else "")
    reason = one_line(state.ending_text, 300)
    finding = Finding.of(
        "halted",
        f"{f'The {state.halted_at} hook {name}' if name else f'A {state.halted_at} hook'} ended the run.",
        "The agent had not finished its turn, although the client reports no error.",
        "Deal with the hook's reason, then resume the session." if reason else "Find out why, then resume the session.",
        state.ended,
    )
    finding.evidence, finding.subject = [reason or "The hook gave no reason."], f"{state.halted_at} {name}".strip()
    finding.gates = [gate.key] if gate else []
    return finding
