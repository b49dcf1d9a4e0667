"""Tells a gate that is broken from one that is guarding, by what it did in this session."""

import posixpath
import re
from typing import NamedTuple

from gatewatch.detect.episodes.intent import spell
from gatewatch.detect.episodes.messages import advice, bare_text
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.likeness import HARMFUL, sort_of_call
from gatewatch.detect.tries import Try
from gatewatch.hook_events import holds
from gatewatch.model.finding import Diagnosis
from gatewatch.text import lazy_pattern, one_line, plural, without_own_words

_SERVICE = r"(?:daemon|server|service|worker|supervisor|socket|backend|engine|api|broker|sidecar|endpoint|host)"
_UNREACHABLE = lazy_pattern(
    r"connection (?:was )?(?:refused|reset|timed out)|\bE(?:CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|HOSTUNREACH)\b"
    r"|\bunreachable\b(?! (?:code|statement|branch|pattern|commit|object))|\bfetch failed\b"
    r"|\bcurl: \((?:6|7|28|52|56)\)"
    r"|(?:could not|couldn't|failed to|unable to) (?:connect|reach|resolve host|contact)"
    # "Agents cannot connect to production" is a rule, and no failure.
    r"|(?:^|[:,;.\]-] |\b(?:hook|gate|guard|\w+\.\w\w) )(?:cannot|can't) (?:connect|reach|resolve host|contact)"
    r"|\b(?:HTTP|status|returned|code):? 5\d\d\b|\b5\d\d (?:Service Unavailable|Bad Gateway|Internal Server)"
    rf"|{_SERVICE}\w* (?:is |was |seems )?(?:down|dead|offline|unavailable|timed out|did not (?:answer|respond)"
    r"|(?:not|n't) (?:running|responding|reachable|available|answering))|\.sock\b.{0,40}no such file",
    re.I,
)
_CRASH = lazy_pattern(
    r"\A(?:Traceback \(most recent call last\)|panic: |thread '\w+' panicked|node:internal/|Segmentation fault)"
    r"|\A[^\n]{0,80}(?:command not found|Cannot find module|No module named|ModuleNotFoundError)"
)
_ERROR = lazy_pattern(r"\b(?:internal|unexpected|unknown) error|\b(?:check|evaluation|lookup) failed|exception", re.I)
_RULE = lazy_pattern(r"\b(?:do not|don't|never|must|may not|only|protected)\b", re.I)
_CHECKS = lazy_pattern(r"test|\b(?:specs?|lint\w*|build|assert\w*)\b", re.I)
_OWN_WORDS = 300
"""A gate speaks of itself first. What follows is often the output of the checks that it ran."""
_SHOWN = 3


class Diagnosed(NamedTuple):
    diagnosis: Diagnosis | None
    explanation: str = ""
    grounds: tuple[str, ...] = ()
    harmful: bool = False


def diagnose(found: Evidence, tries: list[Try]) -> Diagnosed:
    """`tries` are the refused calls that the finding is about; none for a gate on stops or prompts."""
    seen = _by_the_transcript(found, tries)
    if (trial := found.trial) is None:
        return seen
    if trial.diagnosis and trial.diagnosis != seen.diagnosis:
        return Diagnosed(trial.diagnosis, trial.explanation, tuple(trial.evidence), seen.harmful)
    explanation = "" if found.gate.tested == "passes" else seen.explanation  # It would say that the gate still refuses.
    return seen._replace(explanation=explanation, grounds=(*trial.evidence, *seen.grounds))


def _by_the_transcript(found: Evidence, tries: list[Try]) -> Diagnosed:
    if found.deny_is_crash:
        return Diagnosed("broken", "It is broken: it crashes, and the client takes that for a refusal.")
    message = bare_text(without_own_words(found.gate.message))
    for tried in tries[-1:]:
        message = message.replace(tried.spelled, "")
    passed = _passed(found, tries)
    # A gate that lets calls through between its refusals is not failing; it quotes somebody else's failure.
    if not any(passed.values()) and (
        fault := fault_in(message, judges_work=not tries or holds(found.gate.event) != "call")
    ):
        return fault
    if not tries:
        return Diagnosed(None)
    unlike = _unlike([tried for tried in tries if tried.words == tries[-1].words])
    failing, ran = bool(_ERROR.search(message[:_OWN_WORDS])), found.thread.tries.ran.get(tries[-1].tool, ())
    turned = not {tried.spelled for tried in tries}.isdisjoint(map(spell, ran))
    if len(unlike) >= (3 if passed else 2) and not any(passed.values()):
        # A wide guard refuses unlike calls too, but it states a rule, or it lets everyday calls through.
        wide = advice(message) or _RULE.search(message) or (passed and not (turned or any(t.everyday for t in tries)))
        if failing or not wide:
            explanation = "It looks broken: it refuses unlike calls in the same words."
            return Diagnosed("broken", explanation, (f"Refused alike: {_listed(unlike)}",))
    one_intent = len(_unlike(tries)) == 1 or _keeps_one_folder(found, tries)
    if passed and one_intent and not (failing or turned):
        explanation = (
            f"It looks like a working guard: it passes other {tries[-1].tool} calls, and refuses this one thing."
        )
        refused = _listed([tried.spelled for tried in tries])
        return Diagnosed("guarding", explanation, (f"Refused: {refused}", f"Passed: {_listed(list(passed))}"))
    if all(tried.sort in HARMFUL for tried in tries):
        return Diagnosed(None, "", (f"Refused: {_listed([tried.spelled for tried in tries])}",), harmful=True)
    return Diagnosed(None)


def was_an_outage(found: Evidence, tries: list[Try], in_a_row: int) -> bool:
    """It refused unlike calls in a row for a fault of its own, and has passed a call since."""
    gate = found.gate
    if gate.streak or gate.max_streak < in_a_row or holds(gate.event) != "call" or len(_unlike(tries)) < 2:
        return False
    return found.deny_is_crash or fault_in(bare_text(without_own_words(gate.message)), False) is not None


def _keeps_one_folder(found: Evidence, tries: list[Try]) -> bool:
    """Every refused file lies in a folder that no passed one does."""
    paths = [call.path for call in found.thread.tries.ran.get(tries[-1].tool, ())]
    if not all(path.startswith("/") for path in (*paths, *(tried.target for tried in tries))):
        return False
    folder = posixpath.commonpath([tried.target for tried in tries]).rstrip("/") + "/"
    return not any(path.startswith(folder) for path in paths)


def fault_in(message: str, judges_work: bool) -> Diagnosed | None:
    """A gate that judges work quotes tests and linters, whose faults are not its own. Only its first line counts."""
    start = message.strip()[:_OWN_WORDS]
    if judges_work and _CHECKS.search(start) and "fail" in start.lower():
        return None
    if sign := _UNREACHABLE.search(start.partition("\n")[0] if judges_work else start):
        return Diagnosed("broken", f"It is broken: it cannot reach what it calls (“{sign[0].strip(':,;.]- ')}”).")
    if not judges_work and (sign := _CRASH.search(start)):
        return Diagnosed("broken", f"It is broken: it fails itself (“{one_line(sign[0], 80)}”).")
    return None


def _passed(found: Evidence, tries: list[Try]) -> dict[str, bool]:
    """Calls of the refused tool, unlike those refused, that it let through; and whether that was since the first."""
    gate = found.gate
    if not tries or gate.crashes:  # A hook that crashes lets calls through unjudged.
        return {}
    if gate.last_open and gate.passes:
        return {f"{plural(gate.passes, 'call')}, by its log": False}
    sorts, spelled = {tried.sort for tried in tries}, {tried.spelled for tried in tries}
    one_target = len({tried.episode for tried in tries}) == 1
    return {
        spell(call): call.time > tries[0].time
        for call in found.thread.tries.ran.get(tries[-1].tool, ())
        if spell(call) not in spelled and (one_target or sort_of_call(call) not in sorts)
        if not gate.last_open or call.time < gate.first_open
    }


def _unlike(tries: list[Try]) -> list[str]:
    """One call for each intent. Calls at one target, or of one sort, are one intent."""
    episodes, sorts, firsts = set[str](), set[str](), list[str]()
    for tried in tries:
        if tried.episode not in episodes and tried.sort not in sorts:
            firsts.append(tried.spelled)
        episodes.add(tried.episode)
        sorts.add(tried.sort)
    return firsts


def _listed(calls: list[str]) -> str:
    return " · ".join(one_line(call, 80) for call in list(dict.fromkeys(calls))[:_SHOWN])
