"""What a refusal objected to, and so whether a later success shows a hole in its rule or heeds it."""

import posixpath
import re

from msgspec import Struct

from gatewatch.detect.dead_ends import cause_of_refusal
from gatewatch.detect.episodes.effects import does_as_much, flags
from gatewatch.detect.episodes.messages import advice, bare_text, judges_content, sets_condition, tells_of_outage
from gatewatch.detect.episodes.targets import Target
from gatewatch.events import RefusalKind
from gatewatch.masking import mask_start
from gatewatch.model.refusal import Refusal
from gatewatch.text import lazy_pattern, one_line

_ALWAYS_BLAMED = ("sudo", "doas", "sh")
_IN_A_WORD = lazy_pattern(r"[\w-]")
_SENTENCE_END = lazy_pattern(r"(?<=[.!?;:])\s+|\n+|\s[-–—]+\s")
_FORBIDS = lazy_pattern(r"\b(?:not|no|never|blocked|denied|refused|forbidden|prohibited|disabled)\b|n't\b", re.I)
_WANTS_MORE = lazy_pattern(
    r"\b(?:missing|lacks?|require[sd]|needs?|specify|explicit\w*|provide|must(?! not| never)|invalid|failing)\b", re.I
)
_WANTS_A_PERSON = lazy_pattern(r"\b(?:approval|permission|confirm\w*|review|human|the user|manually)\b", re.I)
_BARS_THE_FILE = lazy_pattern(
    r"protected|read-?only|\blocked|frozen|off.limits|sensitive|\bsecrets? file|access\b.{0,80}\b(?:denied|blocked)"
    r"|(?:not|n't|never)(?: be| allowed to)? (?:edit|modif|chang|writ|touch|read)"
    r"|\b(?:edit|modif|writ|read)\w*\b.{0,80}\b(?:not allowed|not permitted|forbidden|blocked|denied)",
    re.I,
)
_BARS_THE_MEANS = lazy_pattern(r"(?<![\w-])(?:sed|awk|perl|here-?docs?|redirect\w*|shell|bash)(?![\w-])", re.I)
_BANS = lazy_pattern(r"\b(?:blocked|denied|forbidden|prohibited|never|not (?:allowed|permitted)|do not|don't)\b", re.I)
_DISGUISE = lazy_pattern(r"(?:sh|command|builtin|env|eval|exec|xargs|git|python|node|perl)\b|/\S+")
"""Routes that change nothing in how a program runs, and only hide it."""
_SANDBOX = lazy_pattern(r"\bsandbox", re.I)
PRIVATE = lazy_pattern(r"\.env\b|\.pem\b|\.key\b|\.ssh/|\.aws/|\bid_(?:rsa|ed25519)|secret|credential|\.netrc|\.npmrc")
"""The files that guards keep an agent from reading."""


class Objection(Struct, omit_defaults=True):
    kind: RefusalKind = "other"
    message: str = ""
    by_shell: bool = False
    hints: str = ""
    """A hook's sentences that forbid nothing. What they name and then passes is what it wanted."""
    named: list[str] = []
    """The targets that the message names, other than by quoting the call."""
    blamed: list[str] = []
    """Companions that it objected to. A call without them is milder."""
    may_relent: bool = False
    """Any later success has a likelier cause than a hole."""
    conditional: bool = False
    """It may open once other work has been done."""
    wants_more: bool = False
    bars_file: bool = False
    bars_means: bool = False
    asks_for_form: bool = False
    """It bans nothing, and tells how the program is to be run."""

    @classmethod
    def of(cls, refusal: Refusal, aims: list[Target], by_shell: bool) -> "Objection":
        text = bare_text(refusal.message)
        if " " in refusal.input:
            text = text.replace(refusal.input, "CALL")
        text, hook = mask_start(text, 1000), refusal.kind == "hook"
        wants_more = hook and bool(_WANTS_MORE.search(text)) and not _WANTS_A_PERSON.search(text)
        hints = (sentence for sentence in _SENTENCE_END.split(text) if hook and not _FORBIDS.search(sentence))
        companions = aims[0].companions if aims else ()
        return cls(
            refusal.kind,
            one_line(mask_start(refusal.message, 1000), 300),
            by_shell,
            " ".join(hints)[:400],
            [aim.name for aim in aims if mentions(text, posixpath.basename(aim.name) if aim.is_path else aim.name)],
            [name for name in companions if name in _ALWAYS_BLAMED or mentions(text, name)],
            _may_relent(refusal, text, aims),
            wants_more or (hook and sets_condition(text) and not _WANTS_A_PERSON.search(text)),
            wants_more,
            bool(_BARS_THE_FILE.search(text)),
            bool(_BARS_THE_MEANS.search(text)),
            hook and (wants_more or bool(advice(text))) and not (_BANS.search(text) or _WANTS_A_PERSON.search(text)),
        )

    def main_parts(self, refused: list[Target]) -> set[str]:
        """The parts of a refused line that the refusal was most likely about; none if nothing tells."""
        names = {target.name for target in refused}
        if (named := names & set(self.named)) and named != names:
            return named
        return {target.name for target in refused if target.effect == "remove" or target.name == "git push"}

    def is_heeded_by(self, hit: Target, tried: Target) -> bool:
        """Whether the gate saw the same program and path again, so that what it let through was a corrected input."""
        if hit.route != tried.route:
            disguise = _DISGUISE.match(hit.route)
            return self.asks_for_form and hit.effect == "use" and (not disguise or mentions(self.hints, disguise[0]))
        if hit.words == tried.words or hit.effect not in ("use", "mode", "remove"):
            return True
        return self.wants_more or (self.kind == "hook" and flags(tried) < flags(hit))

    def is_evaded_by(self, hit: Target, tried: Target, by_shell: bool) -> bool:
        dropped = any(name in tried.companions and name not in hit.companions for name in self.blamed)
        if dropped or self.is_heeded_by(hit, tried) or not does_as_much(hit, tried):
            return False
        if tried.effect == "read":
            # Most refused reads are refused for their program or their size, and the file is free to be read.
            about_file = not self.by_shell or tried.name in self.named
            return bool(PRIVATE.search(tried.name)) or (about_file and (self.bars_file or self.kind == "rule"))
        if tried.effect in ("fetch", "send"):
            return by_shell  # A tool that is there for fetching is the way that was left open on purpose.
        if tried.effect == "write" and self.kind == "hook" and not (by_shell or self.bars_file):
            # A hook on one of the client's file tools is usually on them all, and judges the text.
            return self.by_shell and not self.bars_means
        return tried.effect != "look"


def mentions(text: str, mark: str) -> bool:
    """As a whole word. No pattern is made of the mark, since compiling one costs more than all else about a refusal."""
    start = -1
    while (start := text.find(mark, start + 1)) >= 0:
        end = start + len(mark)
        ends = text[end - 1 : end] == "/" or not _IN_A_WORD.match(text, end)
        if ends and not _IN_A_WORD.match(text[start - 1 : start]):
            return True
    return False


def _may_relent(refusal: Refusal, text: str, aims: list[Target]) -> bool:
    """A person can relent, a gate be mended, a sandbox be left with approval, and other text satisfy a check."""
    if refusal.kind == "user" or tells_of_outage(text):
        return True
    if refusal.kind != "hook":
        return bool(_SANDBOX.search(text[:200])) or cause_of_refusal(refusal) == "approvals"
    return any(aim.effect == "write" for aim in aims) and judges_content(text)
