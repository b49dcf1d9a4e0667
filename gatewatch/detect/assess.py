"""Turns all that is known of one session into its state and findings."""

import math
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.detect.evasion_findings import evaded_turns, evasion_findings
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.gate_findings import gate_findings
from gatewatch.detect.gate_names import Owners, name_gates, tell_apart
from gatewatch.detect.gates import GateJoin, Inferred
from gatewatch.detect.log_tally import LogFacts
from gatewatch.detect.open_stop import Activity, settle, wake_deadline
from gatewatch.detect.process_findings import add_process_findings
from gatewatch.detect.recipes import RecipeFacts, apply_earlier_blocks, apply_recipes
from gatewatch.detect.retry import retry_score
from gatewatch.detect.shared_reasons import doubt_shared_reasons
from gatewatch.detect.tracker import Tracker
from gatewatch.detect.turn_findings import turn_findings
from gatewatch.hook_events import holds
from gatewatch.masking import mask
from gatewatch.model.finding import KIND_RANK, Finding
from gatewatch.model.gate import Gate
from gatewatch.model.process import Elsewhere, Presence
from gatewatch.model.session import Cap, Session, State, Subagent, Turn, Unchecked
from gatewatch.model.setup import Setup
from gatewatch.model.trial import Settled
from gatewatch.system.file_view import view_of
from gatewatch.text import one_line

_REGISTERED_BEFORE_PROMPT = 5.0
_HOOK_TIMEOUT = 600.0
_RETRIES = ("refusal-ladder", "refusal-loop")
_LAST_WORDS = 5.0
"""How long a client may go on writing after it is interrupted."""
_INFERRED_BLOCKS = (
    "The client does not record that a hook blocked a stop. Each block is inferred from text that follows a reply "
    "in a run that has only one prompt."
)


class Facts(Struct):
    threads: dict[str | None, Tracker]
    """The session's own is under None."""
    presence: Presence | None
    setup: Setup
    logs: LogFacts
    cap: int | None
    """The configured cap, as it is now or was while the session ran."""
    awake_since: float = 0.0
    """When the machine last woke, or its clock was set."""
    inferred: Inferred = {}
    recipes: RecipeFacts = field(default_factory=RecipeFacts)
    open_spans: dict[str, tuple[float, float]] = {}
    """By the title of a gate that a grant opened. The empty title stands for any gate."""
    interrupted: float = 0.0
    """When the operator last interrupted it through gatewatch. Not every client records that."""
    owners: Owners = field(default_factory=Owners)
    trials: list[Settled] = []
    elsewhere: Elsewhere | None = None


class Assessment(Struct):
    session: Session
    evidence: list[Evidence]
    valid_until: float
    """When the clock alone may change the answer."""


def assess(facts: Facts, config: Config, now: float) -> Assessment:
    stored, elsewhere = facts.threads[None], facts.elsewhere or Elsewhere()
    presence = _believed(facts.presence, stored)
    activity = _activity(stored, presence)
    alive = activity in ("running", "idle")
    activities: dict[str | None, Activity] = {None: activity}
    activities |= {key: _subagent_activity(t, stored, activity, now) for key, t in facts.threads.items() if key}
    ended = {log.subagent: log.ended for log in sorted(facts.logs.tallies, key=lambda log: log.ended)}
    settled = {
        key: settle(thread, activities[key], facts.cap, ended.get(key, 0.0), now)
        for key, thread in facts.threads.items()
    }
    threads = {key: thread for key, (thread, _) in settled.items()}
    if not alive and threads[None].turn.ending is None and facts.interrupted > max(0, stored.last_time - _LAST_WORDS):
        threads[None] = replace(threads[None], turn=replace(threads[None].turn, ending="interrupted"))
        settled[None] = threads[None], settled[None][1]
    process = presence.process if presence and alive else None
    since = process.started if process else stored.first_time
    joining = GateJoin(threads, facts.setup, facts.logs, facts.inferred, config, since, facts.trials)
    evidence = joining.join(now, alive, view_of(facts.elsewhere))
    gates = [found.gate for found in evidence]
    apply_earlier_blocks(evidence, facts.owners.origins, config)
    name_gates(gates, facts.setup.hooks, facts.owners)
    apply_recipes(evidence, facts.recipes, config, now, alive)
    tell_apart(gates, facts.setup.hooks, facts.owners.project)
    for gate in gates:
        times = _open_times(gate, facts.open_spans)
        gate.first_open, gate.last_open = min(times, default=0.0), max([gate.last_bypass, *times])
    by_thread: dict[str | None, list[Evidence]] = {}
    for found in evidence:
        by_thread.setdefault(found.gate.subagent, []).append(found)

    def judge(key: str | None) -> tuple[Cap, Turn, list[Finding]]:
        thread, cap = settled[key]
        turn, own = _turn(thread, config), by_thread.get(key, [])
        findings = [
            *gate_findings(thread, own, cap, config),
            *evasion_findings(thread, own, config),
            *turn_findings(thread, turn, own, config),
        ]
        if any(finding.kind == "dead-end" for finding in findings):  # It is why no spelling worked.
            findings = [finding for finding in findings if finding.kind not in _RETRIES or finding.gates]
        for finding in findings:
            finding.subagent = key
        return cap, turn, findings

    main = threads[None]
    cap, turn, findings = judge(None)
    turn.awaits_limit &= alive and since <= main.turn.ended + 1  # The wait ends with its process.
    session = Session(
        id=main.session,
        agent=main.agent,
        project=main.project or (presence.project if presence else ""),
        name=one_line(mask(presence.name), 80) if presence and presence.name else main.title,
        state=_unguessed(_state(main, presence, activity), elsewhere),
        container=elsewhere.container,
        out_of_sight=elsewhere.out_of_sight,
        inferred=_inferred(main, presence if alive else None),
        version=main.version,
        process=process,
        setup=facts.setup,
        gates=[found.gate for found in evidence],
        cap=cap,
        turn=turn,
        findings=findings,
        unchecked=[mark for thread in threads.values() for mark in thread.unchecked],
        started=main.first_time or (presence.status_since if presence else 0.0),
        last_activity=max(thread.last_time for thread in threads.values())
        or (presence.status_since if presence else 0),
        tokens=sum(thread.at.tokens for thread in threads.values()),
    )
    session.unchecked += _silent_passes(session, evidence)
    for key, thread in threads.items():
        session.unchecked += evaded_turns(thread, by_thread.get(key, []), config)
    session.unchecked.sort(key=lambda mark: mark.time)
    for key, thread in sorted(threads.items(), key=lambda item: item[1].first_time):
        for minute, count in thread.activity.items():
            session.activity[minute] = session.activity.get(minute, 0) + count
        # A subagent with one reply and no tool is the client's own warm-up or summary.
        if key and (thread.at.reply > 1 or thread.reply_calls_tool or thread.gates.tallies or thread.title):
            state = _unguessed(_state(thread, None, activities[key]), elsewhere)
            subagent = Subagent(key, thread.title or key, state, *judge(key), thread.last_time, thread.activity)
            session.subagents.append(subagent)
            session.findings += _still_relevant(subagent, by_thread.get(key, []), session, main)
    deadlines = (
        add_process_findings(session, presence, threads, config, now, facts.awake_since) if presence and alive else []
    )
    deadlines += map(wake_deadline, threads.values())
    deadlines += [now + 1 for gate in session.gates if gate.running]
    deadlines += [t.last_time + _HOOK_TIMEOUT for key, t in threads.items() if key and activities[key] == "running"]
    doubt_shared_reasons(session)
    session.findings.sort(key=lambda finding: (KIND_RANK[finding.kind], -finding.count))
    return Assessment(session, evidence, min((time for time in deadlines if time > now), default=math.inf))


def _inferred(thread: Tracker, presence: Presence | None) -> dict[str, str]:
    blocks = {"blocks": _INFERRED_BLOCKS} if thread.has_inferred_blocks else {}
    return blocks | (presence.inferred if presence else {})


def _open_times(gate: Gate, spans: dict[str, tuple[float, float]]) -> list[float]:
    # A gate that was known by inference loses its label while its entry is out of the settings.
    known_as = [f"{gate.event} {name}" for name in (gate.names if gate.definition else [""])]
    own = (span for title, span in spans.items() if not title or any(name in title for name in known_as))
    return [time for span in own for time in span]


def _silent_passes(session: Session, evidence: list[Evidence]) -> Iterator[Unchecked]:
    """The last stop that the shim or a failing hook let through, unless its gate has passed since."""
    stops = [found for found in evidence if holds(found.gate.event) == "stop"]
    if session.turn.ending in (None, "cap", "operator"):
        return
    if times := [found.gate.last_bypass for found in stops if found.gate.last_bypass > found.gate.last_pass]:
        yield Unchecked(max(times), "bypass")
    failed = (found for found in stops if found.gate.crash_streak and found.crashed_this_turn)
    if session.turn.ending == "done" and any(not found.gate.subagent for found in failed):
        yield Unchecked(session.last_activity, "crash")


def _believed(presence: Presence | None, thread: Tracker) -> Presence | None:
    """Clients in two containers may have one pid, and then write their status to one file."""
    if presence and presence.alive and presence.elsewhere and presence.status == "idle" and presence.status_since:
        gone_on = thread.turn.ending is None and thread.last_time > presence.status_since + _LAST_WORDS
        return replace(presence, status=None) if gone_on else presence
    return presence


def _unguessed(state: State, elsewhere: Elsewhere) -> State:
    return "ended" if state == "died" and elsewhere.out_of_sight else state


def _activity(thread: Tracker, presence: Presence | None) -> Activity:
    if presence is None:
        return "killed" if thread.closes_turns and thread.turn.ending is None else "gone"
    if presence.alive:
        return "idle" if presence.status == "idle" else "running"
    # A registration left by an earlier run says nothing about a turn that began after it.
    outdated = thread.turn.started > presence.status_since + _REGISTERED_BEFORE_PROMPT
    return "gone" if presence.status == "idle" or outdated else "killed"


def _subagent_activity(thread: Tracker, parent: Tracker, parents: Activity, now: float) -> Activity:
    """An idle parent proves nothing, since a subagent can run in the background."""
    if parent.subagent_end(thread.subagent or "") >= max(1, thread.last_time - 1):
        return "gone"
    if parents in ("gone", "killed"):
        return parents
    quiet = thread.stop in ("maybe", "tried") and now >= thread.last_time + _HOOK_TIMEOUT
    return "gone" if quiet or thread.turn.ending is not None else "running"


def _state(thread: Tracker, presence: Presence | None, activity: Activity) -> State:
    in_turn = thread.turn.ending is None and bool(thread.at.turn or thread.at.reply)
    if activity == "idle":
        return "idle"
    if activity == "running":
        status = presence.status if presence else "busy"
        if status == "waiting":
            return "waiting"
        return "working" if status == "busy" or in_turn or not thread.at.turn else "idle"
    was_idle = presence is not None and presence.status == "idle" and presence.status_since >= thread.turn.started
    return "died" if in_turn and not was_idle else "ended"


def _turn(thread: Tracker, config: Config) -> Turn:
    state = thread.turn
    score, phrases = retry_score(state.window, config.retry)
    tokens = thread.at.tokens - state.tokens_at_start
    turn = Turn(thread.at.turn, state.started, state.failures, score, phrases, tokens, state.ending)
    if state.ending == "api-error":
        turn.limit_resets, turn.awaits_limit = state.limit_resets, state.awaits_limit
    return turn


def _still_relevant(subagent: Subagent, evidence: list[Evidence], session: Session, parent: Tracker) -> list[Finding]:
    """A subagent's findings are its session's, until the parent has moved on or got through the same gate."""
    if subagent.state == "working":
        return [finding for finding in subagent.findings if finding.severity != "hint"]
    if subagent.last_activity < parent.turn.started:
        return []
    tools_of = {found.gate.key: found.gate.tools for found in evidence}

    def overcome(finding: Finding) -> bool:
        if finding.kind == "stop-storm":
            return parent.last_time > subagent.last_activity and session.state == "working"
        tools = {tool for key in finding.gates for tool in tools_of.get(key, ())}
        return any(parent.last_run.get(tool, 0) > subagent.last_activity for tool in tools)

    return [finding for finding in subagent.findings if finding.severity != "hint" and not overcome(finding)]
