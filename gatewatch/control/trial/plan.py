"""Plans a test of a gate, runs it, and keeps what it settles."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from weakref import WeakValueDictionary

from gatewatch.control.hook_runner import DEFAULT_TIMEOUT, STOP, live_environment
from gatewatch.control.hook_verdict import HookVerdict
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.trial import doubts
from gatewatch.control.trial.asking import may_be_asked, was_asked
from gatewatch.control.trial.cases import Case, passed_cases, refused_case, thread_events
from gatewatch.control.trial.conclusion import Conclusion, Seen, conclude
from gatewatch.control.trial.runs import describe
from gatewatch.control.trial.subject import Subject, hook_files, subject_of
from gatewatch.detect.trials import hook_digest, is_loop, words_digest
from gatewatch.errors import GatewatchError
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import safe
from gatewatch.model.setup import HookDef
from gatewatch.model.trial import Run, Settled, Trial
from gatewatch.store import trials
from gatewatch.system.files import stamp_at
from gatewatch.text import one_line
from gatewatch.times import local_time

Replay = Callable[[HookDef], HookVerdict]

SIDE_EFFECTS = "The hook has its usual side effects, and sees today's files. The tool itself is never run."
_stops: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()


def stop_test(session: str) -> None:
    """The one that was planned last for this session."""
    if stop := _stops.get(session):
        stop.set()


def plan_test(context: Context, session_id: str, key: str) -> Plan:
    if not context.by_operator:
        raise GatewatchError("a policy never runs a hook")
    session, gate, hooks = subject = subject_of(context, session_id, key, "test-gate")
    driver, what = context.driver(session), HOOK_EVENTS[gate.event].refuses
    if session.process is None and any(driver.container_signs(Path(session.config_dir), [session.project])):
        raise GatewatchError(f"{gate.label} may belong in a container, outside which gatewatch will not run it")
    events = thread_events(session, gate.subagent)
    if (refused := refused_case(events, gate)) is None:
        raise GatewatchError(f"the {what} that {gate.label} refused is not in the last 4 MB of the transcript")
    if (on_refused := driver.replay(session, gate, refused.refusal, refused.call)) is None:
        raise GatewatchError(f"the transcript does not hold enough of the refused {what} to run {gate.label} on it")
    runnable = [hook for hook in hooks if hook.form in driver.replayable_forms and may_be_asked(subject, hook, refused)]
    earlier = () if is_loop(gate) else passed_cases(events, gate, refused)
    others = islice((case for case in earlier if any(was_asked(subject, hook, case) for hook in runnable)), 3)
    replays = ((case, driver.replay(session, gate, case.refusal, case.call)) for case in others)
    passed, on_passed = next(((case, replay) for case, replay in replays if replay), (None, None))
    held_open = doubts.held_open(context, subject)
    notes = [*held_open, *doubts.differences(context, subject, runnable)]
    blank = Seen(
        subject, refused, passed, {}, _unrun(subject, refused, runnable), bool(held_open),
        doubts.reads_transcript(context, subject), bool(live_environment(session)),
    )  # fmt: skip
    stop = _stops[session.id] = threading.Event()

    def apply(context: Context) -> Outcome:
        files = {hook: {path: stamp_at(path) for path in hook_files(context, subject, hook)} for hook in hooks}
        with _testing(context.db, session.id, runnable, stop):
            seen = replace(blank, verdicts={hook: on_refused(hook) for hook in runnable})
            if seen.hook and passed and on_passed and was_asked(subject, seen.hook, passed):
                seen.control = on_passed(seen.hook)
        runs = [describe(subject, hook, "refused", refused, seen.verdicts.get(hook)) for hook in runnable or hooks]
        runs.sort(key=lambda run: not run.blocks)
        if seen.hook and passed and seen.control:
            runs.append(describe(subject, seen.hook, "passed", passed, seen.control))
        result = conclude(seen)
        unkept = _keep(context.db, seen, result, runs, files)
        found = doubts.label_of(subject, seen.found) if seen.found else None
        trial = Trial(
            session.id, gate.key, gate.event, gate.subagent, result.passes, result.diagnosis, found, result.text,
            [*notes, *_afterthoughts(seen, result), *unkept], runs,
        )  # fmt: skip
        return Outcome(result.text, trial=trial)

    changes = [f"Run {safe(hook.resolved, 200)}" for hook in runnable] or [
        "Run nothing: the client would no longer ask the hook"
    ]
    changes.append(f"On what {'was refused' if refused.refusal.id else 'it failed on'}: {refused.words}")
    if passed:
        whom = "Then" if len(runnable) == 1 else "Then the one that gave the refusal,"
        changes.append(f"{whom} on what once passed: {passed.words}")
    reach, title = (
        [f"No session is told; the hook runs as for {session.label}"],
        f"Test {gate.title} in {session.title}",
    )
    return Plan("test-gate", title, changes, reach, apply, [SIDE_EFFECTS, *notes], [session.id], gate.title)


def _unrun(subject: Subject, refused: Case, runnable: list[HookDef]) -> list[str]:
    if subject.gate.definition:
        return []
    left = (hook for hook in subject.hooks if hook not in runnable and may_be_asked(subject, hook, refused))
    return [
        *(f"the {hook.form} hook in {hook.source}" for hook in left),
        *(safe(each) for each in subject.session.setup.unseen),
    ]


def _afterthoughts(seen: Seen, result: Conclusion) -> Iterator[str]:
    session, gate, hooks = seen.subject
    if gate.hook and not (gate.definition or seen.found or any(gate.hook in (h.command, *h.aliases) for h in hooks)):
        yield f"No hook is called {gate.label} any more, so those in the settings that have changed since were run."
    if result.passes and gate.attribution in ("inferred", "unknown") and not gate.found_by_test:
        yield "Nothing named the hook that refused. If you mended none of these, it may be one that was not run."
    if seen.found and session.setup.is_managed(seen.found):
        yield "It is a managed-policy hook, which gatewatch never bypasses."
    rivals = [other.label for other in session.gates if other.streak and other.event == gate.event]
    if result.passes and (rivals := [label for label in rivals if label != gate.label]):
        yield f"Not tested, and also refusing on {gate.event}: {', '.join(rivals)}."


@contextmanager
def _testing(db: sqlite3.Connection, session: str, hooks: list[HookDef], stop: threading.Event) -> Iterator[None]:
    """Its span is written first, since another process may read the hook's own log at once. Logs may round down."""
    began, longest = math.floor(time.time()), 2 * sum(hook.timeout or DEFAULT_TIMEOUT for hook in hooks)
    span = (began, began + longest + 1)
    with suppress(sqlite3.Error), trials.changing(db, session) as kept:
        kept.spans.append(span)
    token = STOP.set(stop)
    try:
        yield
    except KeyboardInterrupt:
        raise GatewatchError("it was stopped before the hook had answered") from None
    finally:
        STOP.reset(token)
        with suppress(sqlite3.Error), trials.changing(db, session) as kept:
            kept.spans = [(began, time.time()) if each == span else each for each in kept.spans]


def _keep(
    db: sqlite3.Connection, seen: Seen, result: Conclusion, runs: list[Run], files: dict[HookDef, dict[str, str]]
) -> list[str]:
    """Returns a note if it cannot. A pass through an open gate is worth nothing, and is not kept."""
    session, gate, hooks = seen.subject
    if seen.held_open and result.passes:
        return []
    hook = seen.found or gate.definition
    tested = f"Tested at {local_time(time.time())}"
    evidence = [
        f"{tested}: {run.verdict} from {run.hook} on {one_line(run.input, 80)}"
        for run in runs
        if not seen.found or run.command == safe(seen.found.command)
    ]
    stamps = {path: stamp for each in ([hook] if hook else hooks) for path, stamp in files[each].items()}
    new = Settled(
        gate.event, gate.subagent, words_digest(gate.message), hook_digest(hook),
        max(gate.last_block, seen.refused.refusal.time), seen.refused.words, stamps, (hook or hooks[0]).source,
        bool(seen.found) or (gate.found_by_test and bool(seen.givers)),
        result.passes and not any(verdict.failure for verdict in seen.verdicts.values()),
        result.diagnosis, result.explanation, evidence,
    )  # fmt: skip
    try:
        with trials.changing(db, session.id) as kept:
            kept.settled.append(new)
    except sqlite3.Error as error:
        return [f"This result could not be stored ({error}), so findings will not show it."]
    return []
