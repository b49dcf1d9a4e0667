"""Finds a scope, a reason and an alternative in an English message, a clause at a time.

A clause that is neither a ban nor an instruction, and states something, is taken for the reason: few real
messages say "because". benchmarks/lint_agreement.py measures each change to these patterns.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from gatewatch.detect.episodes.messages import advice, tells_of_outage
from gatewatch.text import lazy_pattern


def _words(pattern: str) -> re.Pattern[str]:
    return lazy_pattern(rf"\b(?:{pattern})(?!\w)", re.I)


# Commands, paths and placeholders are not prose, and each stands for one particular thing.
_LITERAL = lazy_pattern(r"`[^`\n]*`|(?<!\w)'[^'\n]*'(?!\w)|\"[^\"\n]*\"|\$?\{[^{}\n]*\}|\$\w+")
_ECHO = lazy_pattern(r"^\W*(?:command|file|path|tool|segment): .*$|(?<=with command ).*(?= has been)", re.I | re.M)
_WRAPPED_LINE = lazy_pattern(r"(?<=[a-z,])\n(?=[a-z]+ [a-z])")
_CLAUSE_END = lazy_pattern(r"(?<=[.!?;:])\s+|\n|\s[-–—→]+\s|—|[()]|, (?=(?:so|but|then|and|or|please|never|use) )")
_LEAD = lazy_pattern(
    r"(?:[\W\d_]+|(?:please|then|so|but|and|or|either|first|now|just|always|manually|also|next|otherwise)\b)*", re.I
)

_REFUSED = (
    r"(?:not|never|no longer) (?:be )?(?:allowed|permitted|acceptable|supported|accepted)|blocked|forbidden|disabled|"
    r"denied|refused|rejected|prohibited|disallowed|banned|restricted|protected|off[- ]limits|read-only|locked"
)
_BAN = _words(rf"{_REFUSED}|(?:requires?|needs?) (?:\w+ ){{0,2}}(?:approval|confirmation|permission)")
_RULE = lazy_pattern(rf"(.+?) (?:(?:is|are|will(?: all)? be|stays?|remains?) (?:\w+ )?)(?:{_REFUSED})\b", re.I)
_TERSE_RULE = _words(r"not (?:allowed|permitted)|(?:blocked|forbidden|disabled|denied) (?:for|in|on|under|outside)")
_ONE_THING = lazy_pattern(
    r"(?:(?:this|that|it|the|your|permission|access|tool)\b(?! .*\b(?:folder|directory|branch)$).*"
    r"|(?:\w+ (?:(?:to|of|in) )?)?(?:THING|[~.]*/\S*[^/]))$",
    re.I,
)
_REACH = _words(
    r"never (?!(?:re)?try)\w+|(?:may|can|must|should) only|only\b.*\b(?:allowed|permitted|supported|writable|may|can)|"
    r"(?:allowed|permitted) only|^only (?:use|edit|write|run|read)|"
    r"(?:do not|don't|(?:must|may|should) not|mustn't) (?!(?:re)?try|attempt to|have|know|exist|match|contain)\w+|"
    r"^no (?:\w+ ){1,3}(?:can|may|allowed|permitted)|^(?:nothing|nobody)\b.*\b(?:can|may)|"
    r"^no (?:\w+ing|direct \w+|(?:commit|edit|write|push|change)e?s (?:to|on|outside))|"
    r"(?:cannot|can't) (?:\w+ ){1,3}(?:directly|outside)|"
    r"(?:cannot|can't) be (?:edit|modifi|chang|writt|delet|read|us)\w*|"
    rf"(?:cannot|can't|block|{_REFUSED})\b.*\buntil|before (?:\w+ )?any|"
    r"^(?:all|every|any) (?:.*\bmust|(?:\w+ )?(?:file|command|path|edit|write|call|change|commit|push)(?:e?s)?)|"
    r"^(?:every|any)thing (?:in|under|outside)|you (?:cannot|can't|are not allowed to) \w+|"
    r"\w+s must (?!be (?:fixed|resolved))\w+|applies to|(?:restricted|limited|confined) to"
)
_LISTED = _words(
    r"scope: (?!THING)\w+|(?:protected|allowed|blocked|forbidden) (?:branches|paths|files|commands|directories):"
)

_VERBS = (
    "use|run|re-?run|try|retry|ask|call|write|rewrite|put|print|add|set|create|open|edit|fix|move|save|tell|report|"
    "wait|restart|start|commit|push|update|remove|record|request|contact|return|reply|read|re-?read|prefer|switch|"
    "pass|finish|leave|include|make|install|send|show|describe|explain|split|rename|delete|copy|mark|resolve|keep|"
    "continue|check|checkout|review|verify|confirm|complete|choose|pick|propose|provide|specify|supply|give|get|"
    "consider|address|replace|change|stage|unstage|stash|rebase|merge|pull|fetch|revert|restore|download|inspect|"
    "target|extend|resume|follow|invoke|execute|apply|ensure|investigate|document|define|declare|implement|import|"
    "delegate|dispatch|spawn|launch|build|rebuild|regenerate|generate|format|close|work|go|let|name|select|narrow|"
    "reduce|shorten|break|extract|refactor|convert|correct|clean|enable|configure|export|load|store|submit|search|"
    "look|find|list|explore|unset|unmount|drop|append|attach|summari[sz]e|answer|escalate|validate|do|log|bump"
)
# What follows shows that the first word was a noun, as in "Commit blocked" or "Push to main is refused".
_INSTRUCTION = lazy_pattern(
    rf"(?:{_VERBS})(?: (?!(?:is|are|was|has|access|hook|denied|blocked|refused|failed|rejected|not|of|requires|"
    r"contains|exceeds|messages?|tool is|to \S+ (?:is|was|blocked|denied))\b|-)\S|:$|, (?:{_VERBS})\b)",
    re.I,
)
_SUGGESTION = _words(
    r"instead(?! of)|^instead|alternatively|alternatives?:|(?:recommend|suggest)(?:ed)?|"
    r"(?:suggestions?|fix):|workaround|how to fix|please (?!do not|don't)\w+|"
    r"(?:you|user) (?:must|should|need to|needs to|have to|can|may)(?! (?:not|never|only)\b) \w+|"
    r"^must (?!not|never)\w+|(?:must|should|needs? to) be (?!available)\w+ed|"
    rf"(?:to|if|when|once|for) [^,]+, (?:{_VERBS})"
)
_PROHIBITION = _words(r"do not|don't|never")

_CAUSE = _words(
    r"because|since|due to|so that|otherwise|in order to|(?:reason|why): *\w+|"
    r"to (?:prevent|protect|keep(?! changes)|avoid|preserve|ensure|comply)|for \w+ reasons|"
    r"(?:is|are) (?:\w+[ -])?(?:generated|vendored|frozen|irreversible|managed by)"
)
_FAULT = _words(
    r"fail(?:s|ed|ing|ures?)?|missing|incomplete|unfinished|unresolved|uncommitted|unstaged|unpushed|invalid|malformed|"
    r"stale|outdated|out of (?:date|sync)|broken|empty|dirty|expired|exceed(?:s|ed)|too (?:long|large|big|many|short)|"
    r"already|duplicate|not (?:yet|available|set|installed|run|met)|limit reached|"
    r"(?:issues?|errors?|violations?|problems?|secrets?|warnings?|conflicts?|keys?) (?:detected|found|remain)|"
    r"found \w+|^no (?!way|reason|thanks)\S+ \w+|(?:ha(?:s|ve)|do(?:es)?|did|is|are|was)(?:n't| not)"
)
_STATEMENT = _words(
    r"\S+ (?:is|are|was|were|has|have|had|will|would|could|can|may|might|'re|contains?|holds?|uses|needs|requires|"
    r"lacks?|exists?|remains?|seems|looks|resolves|belongs|lives?|steers?|deletes|removes|destroys|discards|rewrites|"
    r"overwrites|erases|wipes|loses|drops|breaks|exposes|leaks|prints|loads|skips|bypass(?:es)?|disables|executes|"
    r"runs|triggers|causes|risks|prevents|protects|changes? the|modifies|affects|creates|makes|kills|hides|grants|"
    r"gives|sends|wastes|costs|hangs|defeats|corrupts|\w+[^\Ws]s (?:the|an?|every|all|your|other)) \S+"
)
_SUPPOSES = _words("if|when|once|unless")
_BARE_VERDICT = _words(
    r"(?:is|are) (?:an? |too |very |potentially )?(?:dangerous|unsafe|sensitive|risky|security risk|likely)|"
    r"contains multiple operations|there is no (?:way|alternative)"
)


class Parts(NamedTuple):
    scope: bool
    reason: bool
    alternative: bool


@lru_cache(maxsize=512)
def parts_of(message: str) -> Parts:
    text = _WRAPPED_LINE.sub(" ", _LITERAL.sub("THING", _ECHO.sub("", message.replace("**", "").replace("(s)", "s"))))
    clauses = [_LEAD.sub("", clause, 1).strip() for clause in _CLAUSE_END.split(text)]
    advises = [clause for clause in clauses if _advises(clause)]
    others = [clause.rstrip(".!;:") for clause in clauses if clause not in advises]
    return Parts(
        scope=bool(_LISTED.search(text)) or any(map(_REACH.search, clauses)) or any(map(_bans_a_class, others)),
        reason=bool(_CAUSE.search(text)) or tells_of_outage(text) or any(map(_explains, others)),
        alternative=bool(advises) or bool(advice(text.replace("instead of", "for"))),
    )


def _advises(clause: str) -> bool:
    if _PROHIBITION.match(clause):
        return False
    return bool(_SUGGESTION.search(clause) or (_INSTRUCTION.match(clause) and not _RULE.match(clause)))


def _bans_a_class(clause: str) -> bool:
    if rule := _RULE.match(clause):
        return not _ONE_THING.match(rule[1])
    return bool(_TERSE_RULE.search(clause)) and len(clause.split()) > 2


def _explains(clause: str) -> bool:
    """Whether it states something other than the ban. One clause may do both: "keys live here and are protected"."""
    return not _SUPPOSES.match(clause) and any(
        _FAULT.search(part) or _STATEMENT.search(part)
        for part in clause.split(" and ")
        if not (_BAN.search(part) or _REACH.search(part) or _BARE_VERDICT.search(part) or _PROHIBITION.match(part))
    )
