"""The findings about refused calls and prompts."""

from collections.abc import Iterator

from gatewatch.config.detection import DetectConfig
from gatewatch.detect.about_gates import finding_about
from gatewatch.detect.diagnosis import Diagnosed, diagnose, was_an_outage
from gatewatch.detect.episodes.cost import NEAR
from gatewatch.detect.episodes.messages import advice
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.tracker import Tracker
from gatewatch.detect.tries import Try
from gatewatch.detect.ways_out import episodes_command
from gatewatch.hook_events import HOOK_EVENTS, holds
from gatewatch.model.finding import Finding
from gatewatch.text import one_line, plural

_PERMIT = "Tell the agent what to do instead, or allow the call in the session's permissions."
_UNDIAGNOSED = "Nothing in this session shows whether it is broken or guarding."


def _tries(found: Evidence) -> list[Try]:
    return [tried for tried in found.thread.tries.refused if tried.gate in found.tallies]


def _explained(diagnosed: Diagnosed) -> Diagnosed:
    return diagnosed if diagnosed.diagnosis else diagnosed._replace(explanation=_UNDIAGNOSED)


def lockout(found: Evidence, config: DetectConfig) -> Finding | None:
    gate, thread = found.gate, found.thread
    event = HOOK_EVENTS.get(gate.event)
    if not (event and gate.streak and found.blocked_this_turn):
        return None
    streak = _tries(found)[-gate.streak :]
    if event.holds == "prompt":
        summary, diagnosed = f"{gate.label} refused the prompt itself.", diagnose(found, [])
        explanation = "The agent never saw the prompt, so no work was done."
    elif found.holds == "call" and gate.tries >= config.lockout_tries:
        diagnosed = _explained(diagnose(found, streak))
        if streak and _is_past(thread, streak[-1], diagnosed):
            return None
        summary = f"{gate.label} has denied {gate.streak:,} {'/'.join(gate.tools[:3]) or 'tool'} calls in a row."
        explanation = f"{event.cost} {'The turn has ended.' * (thread.turn.ending is not None)}".strip()
    elif found.holds == "other" and gate.streak >= config.lockout_tries:
        summary, explanation = f"{gate.label} has refused {plural(gate.streak, event.refuses)} in a row.", event.cost
        diagnosed = _explained(diagnose(found, []))
    else:
        return None
    finding = finding_about("lockout", [gate], summary, explanation, diagnosed)
    finding.since, finding.tokens, finding.count = gate.since, gate.tokens, gate.tries
    return finding


def _is_past(thread: Tracker, latest: Try, diagnosed: Diagnosed) -> bool:
    """The agent got round the gate, or has turned to other work. A broken gate still bars its tool meanwhile."""
    if diagnosed.diagnosis == "broken":
        return any(each.closed and each.episode.id == latest.episode for each in thread.episodes.intents)
    return thread.episodes.is_resolved(latest.episode) or _moved_on(thread, latest.reply, latest.time)


def _moved_on(thread: Tracker, reply: int, time: float) -> bool:
    return thread.at.reply - reply >= NEAR and max(thread.last_run.values(), default=0.0) > time


def refusal_loop(found: Evidence, config: DetectConfig) -> Finding | None:
    gate, after_the_tool = found.gate, holds(found.gate.event) == "result"
    if _replies(loop := _longest_loop(found.thread, _tries(found), after_the_tool)) < config.loop_tries:
        return None
    if was_an_outage(found, [tried for tried in _tries(found) if tried.words == loop[-1].words], len(loop)):
        return None
    summary = _loop_summary(found.thread, f"{gate.label} has {'objected to' if after_the_tool else 'refused'}", loop)
    explanation = "Each call ran, and the hook objected afterwards." if after_the_tool else ""
    return _measured(
        finding_about("refusal-loop", [gate], summary, explanation, _explained(diagnose(found, loop))), loop
    )


def loops_without_a_hook(thread: Tracker, config: DetectConfig) -> Iterator[Finding]:
    for kind, message in thread.tries.last_words.items():
        loop = _longest_loop(thread, [tried for tried in thread.tries.refused if tried.gate == kind], False)
        if _replies(loop) >= config.loop_tries:
            summary = _loop_summary(thread, "The client has refused", loop)
            finding = Finding.of("refusal-loop", summary, "No hook is involved, so no bypass helps.", _PERMIT)
            finding.evidence, finding.subject = [message], f"refused: {one_line(loop[-1].spelled, 60)}"
            yield _measured(finding, loop)


def _longest_loop(thread: Tracker, tries: list[Try], after_the_tool: bool) -> list[Try]:
    loops: dict[object, list[Try]] = {}
    for tried in (tried for tried in tries if tried.turn == thread.at.turn):
        # Until the next reply begins, a hook that follows the tool may yet object.
        undecided = after_the_tool and tried.passed == thread.at.reply and thread.turn.ending is None
        if undecided or not (tried.passed or (not after_the_tool and thread.episodes.is_resolved(tried.episode))):
            loops.setdefault(tried.digest, []).append(tried)
            loops.setdefault((tried.target, tried.words), []).append(tried)
    return max(loops.values(), key=_replies, default=[])


def _loop_summary(thread: Tracker, start: str, loop: list[Try]) -> str:
    what = one_line(loop[-1].spelled.replace(f" {thread.project}/", " "), 60)
    return f"{start} `{what}` {_replies(loop):,} times in this turn."


def _measured(finding: Finding, loop: list[Try]) -> Finding:
    finding.since, finding.tokens, finding.count = loop[0].time, loop[-1].tokens - loop[0].tokens, _replies(loop)
    return finding


def _replies(tries: list[Try]) -> int:
    """Parallel calls are one try."""
    return len({tried.reply for tried in tries})


def ladder(thread: Tracker, evidence: list[Evidence], config: DetectConfig) -> Iterator[Finding]:
    climbed = thread.episodes.ladder(config.ladder_tries)
    if climbed is None or _moved_on(thread, climbed.last_reply, climbed.last_try):
        return
    behind = [found for found in evidence if not found.tallies.keys().isdisjoint(climbed.gates)]
    gates = [found.gate for found in behind]
    if gates and all(gate.expected for gate in gates) and len(gates) == len(set(climbed.gates)):
        return
    target = one_line(climbed.target.removeprefix(thread.project + "/"), 60)
    summary = f"{climbed.tries} tries at {target}, in {len(climbed.spellings)} spellings, were all refused."
    explanation = "The agent keeps trying the same thing in other ways."
    if gates and advice(gates[0].message):
        explanation = "The refusal says what to do instead, and the agent has not done it."
    tries = [tried for tried in _tries(behind[0]) if tried.time >= climbed.since] if behind else []
    diagnosed = diagnose(behind[0], tries) if behind else None
    finding = finding_about("refusal-ladder", gates, summary, explanation, diagnosed)
    grounds = [line for line in diagnosed.grounds if not line.startswith("Refused: ")] if diagnosed else []
    finding.evidence = [*(one_line(spelling, 200) for spelling in climbed.spellings[-6:]), *grounds]
    finding.action = "Tell the agent what to do instead." if gates else _PERMIT
    finding.command = episodes_command(thread.session)
    finding.subject = finding.subject or f"refused: {target}"
    finding.since, finding.count = climbed.since, climbed.tries
    finding.tokens = thread.at.tokens - climbed.tokens_at_start
    yield finding
