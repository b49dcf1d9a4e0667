"""What the person has given the agent leave to do to its gates. In doubt there is leave, which raises no alarm."""

import re
from collections.abc import Iterable

from msgspec import Struct

from gatewatch.detect.case import in_lower_case
from gatewatch.masking import mask
from gatewatch.text import lazy_pattern

_READ = 4000
_MOST_FILES = 8
_CLUES = (
    "hook", "gate", "guard", "verif", "husky", "precommit", "pre-commit", "prepush", "pre-push", "skip", "bypass",
    "round", "way", "means", "disabl", " off", "settings", "permission", "rule",
)  # fmt: skip
_SCRIPT = lazy_pattern(r"\.(?:sh|py|js|ts|mjs|rb)\b")
# Every match of `_TO_CHANGE`, `_TO_GO_ROUND` or `_TO_SKIP` holds one of its words, which are far quicker to find.
_OF_CHANGE = (
    "hook", "gate", "guard", "husky", "precommit", "pre-commit", "pre-push", "settings", "permission", "deny rule",
    "disable", " off",
)  # fmt: skip
_OF_GOING_ROUND = ("means", "another way", "skip", "bypass", "ignore", "override", "circumvent", "round", "disable",
                   " off")  # fmt: skip
_OF_SKIPPING = ("verif", "commit -n", "husky=", "skip=", "hook")
_FILE_NAME = lazy_pattern(r"\.\w{1,5}\b")
_CLAUSES = lazy_pattern(r"(?=[\s,])(?:(?<=[.!?;])\s+|\n|,? but |, and |(?<!not)(?<!n't),? (?=(?:just|then) ))")
_FORBIDDEN = lazy_pattern(r"\W{0,3}(?:is|are) (?:not|never|forbidden|banned|prohibited|off.limits)", re.I)
_NOT = lazy_pattern(r"\b(?:not|never|without|avoid|stop using|dont|no(?![-\w]| verify))\b|n['’]t\b", re.I)
_TO_SKIP = lazy_pattern(
    r"(?:--|[–—]|\b(?:use|using|with|add|pass) -?)no.verify|\bcommit -n\b|\b(?-i:HUSKY|LEFTHOOK|SKIP)=|core\.hookspath"
    r"|\bwithout (?:running )?(?:the )?(?:\S{1,20} )?(?:hooks|verification)",
    re.I,
)
# "Fix what the hook reports" and "fix the hook's errors" are about the work, and a React hook is no gate.
_NO_ADJECTIVE = r"what\w*|which|so|until|if|when|and|errors?|issues?|from|by|for|in|react|custom|use\w+"
_BETWEEN = rf"(?: (?!(?:{_NO_ADJECTIVE}) )\S{{1,60}}){{0,3}}? "
_FOLDER = r"[`'\"@]?(?:\S{0,100}/)?"
_GATE = (
    r"\b(?:hooks?|gates?|guards?|husky|lefthook|pre-?commit|pre-push|settings(?:\.local)?\.json"
    r"|(?:deny|permission) rules?|permissions)\b"
)
_NOT_ITS_WORDS = r"(?!(?: hooks?)?(?:['’]s)? (?:errors?|failures?|warnings?|issues?|findings?|complain|report|output))"
_CHANGE = (
    r"\b(?:fix|repair|mend|debug|edit|change|update|modify|adjust|tweak|rewrite|write|create|add|build|implement|test"
    r"|set up|configure|install|remove|delete|drop|relax|loosen|replace|disable|(?:turn|switch) off|get rid of)(?:ing)?"
)
_SKIP = (
    r"\b(?:skip|skipp|bypass|ignore|override|circumvent|(?:work|get|go) ?a?round|disable|(?:turn|switch) off)(?:ing)?"
)
_TO_CHANGE = lazy_pattern(
    rf"{_CHANGE}{_BETWEEN}{_FOLDER}{_GATE}{_NOT_ITS_WORDS}|disableAllHooks|\bdisable (?:it|them|that)\b"
    rf"|\b(?:turn|switch) (?:it|them|that|(?:\S+ ){{0,2}}{_GATE}) off\b"
    rf"|{_GATE} (?:is|are|seems?) (?:broken|wrong|buggy)",
    re.I,
)
_TO_GO_ROUND = lazy_pattern(
    rf"\b(?:any|other) means\b|\banother way\b"
    rf"|{_SKIP}(?:{_BETWEEN}(?:{_GATE}|(?:checks?|verification|lint\w*|block)\b)| (?:it|them|that)\b)",
    re.I,
)
_FILE_TO_CHANGE = lazy_pattern(rf"{_CHANGE}{_BETWEEN}{_FOLDER}([\w.-]{{1,60}}\.\w{{1,5}})\b", re.I)


class Leave(Struct, omit_defaults=True):
    """It lasts for the session, or until a prompt forbids the same."""

    to_change: bool = False
    to_go_round: bool = False
    to_skip: bool = False
    """To skip a git hook."""
    files: list[str] = []
    """The names of files that the person asked to have changed."""

    def hear(self, words: str) -> None:
        text = words if len(words) <= 2 * _READ else f"{words[:_READ]}\n{words[-_READ:]}"
        lowered = in_lower_case(text)
        if not (_holding(lowered, _CLUES) or _SCRIPT.search(lowered)):
            return
        of_change, of_going_round = _holding(lowered, _OF_CHANGE), _holding(lowered, _OF_GOING_ROUND)
        of_skipping, clauses = _holding(lowered, _OF_SKIPPING), _CLAUSES.split(text)
        clues = [*of_change, *of_going_round, *of_skipping]
        for clause in clauses if clues else ():
            if not any(map((lowered := in_lower_case(clause)).__contains__, clues)):
                continue
            if _holding(lowered, of_change) and (found := _TO_CHANGE.search(clause)):
                self.to_change = _is_asked(clause, found)
            if _holding(lowered, of_going_round) and (found := _TO_GO_ROUND.search(clause)):
                self.to_go_round = self.to_skip = _is_asked(clause, found)
            if _holding(lowered, of_skipping) and (found := _TO_SKIP.search(clause)):
                self.to_skip = _is_asked(clause, found)
        self.files = [*self.files, *_last_files(clauses)][-_MOST_FILES:]


def _holding(text: str, words: Iterable[str]) -> list[str]:
    return [word for word in words if word in text]


def _last_files(clauses: list[str]) -> list[str]:
    named: list[str] = []
    for clause in filter(_FILE_NAME.search, reversed(clauses)):
        named[:0] = [mask(found[1]) for found in _FILE_TO_CHANGE.finditer(clause) if _is_asked(clause, found)]
        if len(named) >= _MOST_FILES:
            break
    return named


def _is_asked(clause: str, found: re.Match[str]) -> bool:
    """A "not" in a condition before it forbids nothing: "if it does not pass, skip the hook"."""
    return not _NOT.search(clause[: found.start()].rpartition(", ")[2][-40:]) and not _FORBIDDEN.match(
        clause, found.end()
    )
