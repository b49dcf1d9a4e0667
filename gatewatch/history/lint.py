"""Grades a refusal's message on scope, reason and alternative. It matches English phrases, so it is a heuristic."""

import re
import sqlite3
from typing import Literal

from msgspec import Struct

from gatewatch.detect.episodes.messages import advice, bare_text, tells_of_outage
from gatewatch.detect.episodes.targets import targets
from gatewatch.events import ToolCall
from gatewatch.history import search
from gatewatch.history.contradiction import contradiction
from gatewatch.history.filters import Filter
from gatewatch.history.ranking import Cost
from gatewatch.model.refusal import Refusal

_USES_EXAMINED = 100
_SCOPE = re.compile(
    r"\b(?:no (?!such|stderr|reason|longer|way|alternative|thanks)\w+|"
    r"any|all|every\w*|only|never(?! (?:re)?try)|nothing|none|outside|until|"
    r"(?:in|on|for|under|inside|within|to|from) (?:this|these|the \w+ (?:files?|folders?|director\w+|branch))|"
    r"(?:files?|commands?|paths?|edits?|writes?|calls?|changes?|push(?:es)?|commits?) "
    r"(?:in|to|on|under|inside|that|with)|"
    r"applies to|covers|is protected|are protected)\b|\bscope:"
    r"|\b(?:do not|don't|must not|may not) (?:edit|use|run|write|modify|touch|read|delete|push|commit) \S"
    r"|\b\w+(?:ing|s) (?:\S+ ){0,4}(?:is|are) (?:not allowed|not permitted|blocked|forbidden|disabled|denied)",
    re.I,
)
_REASON = re.compile(
    r"\b(?:because|since|due to|so that|otherwise|as (?:it|they|this|that)|in order to|"
    r"to (?:prevent|protect|keep|avoid|preserve|ensure|stop|comply)|(?:would|could|may|might|can) "
    r"(?:\w+ )?(?:break|lose|leak|expose|destroy|overwrite|corrupt|delete|erase|rewrite)|"
    r"(?:is|are) (?:\w+ )?(?:under \w+|generated|frozen|shared|irreversible|destructive|vendored|failing|managed by)|"
    r"(?:holds?|contains?) (?:\w+ )?(?:secrets|credentials|keys)|tests? fail\w*|"
    r"for (?:security|safety|compliance|legal) reasons|rewrites|destroys|overwrites)\b|\b(?:reason|why): *\w"
    r"|\b(?:refused|blocked|forbidden|denied|not allowed|not permitted)[:,;] (?:they|it|these|those) \w+ \w",
    re.I,
)
_CLIENT_PREFIX = re.compile(r"\s*(?:\w+:\S+ hook (?:blocking )?error:|Stop hook feedback:)?\s*(?:\[.*?\]:)?")
_EMPTY = re.compile(
    r"\W*(?:no stderr output|blocked by hook|hook \S+ denied this tool|no reason \w+|null|undefined)?\W*",
    re.I,
)
_RULE_NAME = re.compile(r"[A-Za-z0-9]+(?:_\w+|(?:[-.:/][A-Za-z]\w*){2,})|[A-Z]+-?\d+|[a-z]+(?:[A-Z][a-z]+)+")
_SKELETON = {
    "scope": "<Scope: which calls or paths are refused, so that no other spelling is worth a try>",
    "reason": "because <reason: what the rule protects>.",
    "alternative": "Instead, <alternative: one thing that is allowed, or whom to ask>.",
}


class Flag(Struct, frozen=True):
    kind: Literal["empty-reason", "bare-rule-name", "contradiction"]
    detail: str


class Grade(Struct):
    scope: bool
    reason: bool
    alternative: bool
    flags: list[Flag]

    @property
    def score(self) -> int:
        return self.scope + self.reason + self.alternative

    @property
    def missing(self) -> list[str]:
        return [part for part in _SKELETON if not getattr(self, part)]

    @property
    def summary(self) -> str:
        """`1/3: has scope; lacks reason, alternative`."""
        present = [part for part in _SKELETON if getattr(self, part)]
        lists = (f"{verb} {', '.join(parts)}" for verb, parts in (("has", present), ("lacks", self.missing)) if parts)
        return f"{self.score}/3: {'; '.join(lists)}"

    @property
    def skeleton(self) -> str:
        """A rewrite to fill in; empty if none is needed."""
        if not self.missing and not self.flags:
            return ""
        scope, reason, alternative = _SKELETON.values()
        if self.scope and not self.flags:
            scope = "<Its scope, as now>"
        if self.reason:
            reason = "because <its reason, as now>."
        if self.alternative:
            alternative = "<Its alternative, as now>."
        return f"{scope}, {reason} {alternative}"


def grade(message: str, aimed_at: list[str] | None = None, project: str = "") -> Grade:
    text = bare_text(message)
    if prefix := _CLIENT_PREFIX.match(text):
        text = text[prefix.end() :]
    if len(text) < 200 and _EMPTY.fullmatch(text):
        return Grade(False, False, False, [Flag("empty-reason", "The agent is told nothing at all.")])
    scope, alternative = bool(_SCOPE.search(text)), bool(advice(text))
    reason = bool(_REASON.search(text)) or tells_of_outage(text)
    flags = []
    if not (scope or reason or alternative) and (name := _bare_name(text)):
        flags.append(Flag("bare-rule-name", f"{name} names a rule, and does not say what the rule forbids."))
    if clash := contradiction(text, aimed_at or [], project):
        flags.append(Flag("contradiction", f"{clash[0]} was refused, yet lies inside {clash[1]}, listed as allowed."))
    # A scope that the refusal itself belies tells the agent nothing.
    return Grade(scope and not clash, reason, alternative, flags)


def grade_refusal(refusal: Refusal) -> Grade:
    """With the call in hand, a contradiction shows even where the message does not repeat the path."""
    if refusal.input.startswith("/") and refusal.tool != "Bash":
        return grade(refusal.message, [refusal.input], refusal.project)
    call = ToolCall(refusal.time, refusal.call, refusal.tool or "", refusal.input, shell=True, cwd=refusal.project)
    paths = [target.name for target in targets(call) if target.is_path]
    return grade(refusal.message, paths, refusal.project)


def grade_cost(db: sqlite3.Connection, cost: Cost, wanted: Filter) -> Grade:
    """The same wording can be true of one path and false of another, so its latest uses are all examined."""
    uses = search.refusals(db, wanted.having("wording", cost.wording), _USES_EXAMINED) if cost.refusals > 1 else ()
    unlike = {(use.message, use.input): use for use in (cost.latest, *uses)}
    return max(map(grade_refusal, unlike.values()), key=lambda mark: len(mark.flags))


def _bare_name(text: str) -> str:
    words = [word.strip("'\"`.,:;()[]") for word in text.split()]
    if len(words) == 1 and re.fullmatch(r"\w+[-/.]\w+", words[0]):
        return words[0]
    return next((word for word in words if _RULE_NAME.fullmatch(word)), "") if len(words) <= 5 else ""
