"""Grades a refusal's message on scope, reason and alternative. It matches English phrases, so it is a heuristic."""

import re

from gatewatch.detect.episodes.messages import advice, bare_text, tells_of_outage
from gatewatch.detect.episodes.targets import targets
from gatewatch.events import ToolCall
from gatewatch.history.contradiction import contradiction
from gatewatch.model.history import Flag, Grade
from gatewatch.model.refusal import Refusal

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


def _bare_name(text: str) -> str:
    words = [word.strip("'\"`.,:;()[]") for word in text.split()]
    if len(words) == 1 and re.fullmatch(r"\w+[-/.]\w+", words[0]):
        return words[0]
    return next((word for word in words if _RULE_NAME.fullmatch(word)), "") if len(words) <= 5 else ""
