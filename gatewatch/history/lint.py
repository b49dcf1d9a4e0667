"""Grades a refusal's message on scope, reason and alternative. It matches English phrases, so it is a heuristic."""

import re

from gatewatch.detect.episodes.messages import bare_text
from gatewatch.detect.episodes.targets import targets
from gatewatch.events import ToolCall
from gatewatch.history.contradiction import contradiction
from gatewatch.history.message_parts import parts_of
from gatewatch.model.history import Flag, Grade
from gatewatch.model.refusal import Refusal
from gatewatch.model.stand_ins import SANDBOX_DENIED, is_stand_in

WITHOUT_MESSAGE = ("user", "git-hook")
_CLIENT_PREFIX = re.compile(r"\s*(?:\w+:\S+ hook (?:blocking )?error:|Stop hook feedback:)?\s*(?:\[.*?\]:)?")
_EMPTY = re.compile(r"\W*(?:no stderr output|no reason \w+|null|undefined)?\W*", re.I)
_RULE_NAME = re.compile(r"[A-Za-z0-9]+(?:_\w+|(?:[-.:/][A-Za-z]\w*){2,})|[A-Z]+-?\d+|[a-z]+(?:[A-Z][a-z]+)+")


def grade(message: str, aimed_at: list[str] | None = None, project: str = "") -> Grade:
    text = bare_text(message)
    if prefix := _CLIENT_PREFIX.match(text):
        text = text[prefix.end() :]
    if is_stand_in(text.strip()):
        detail = "The reason was not recorded; these words only stand in for it. The agent may have been given one."
        return Grade(False, False, False, [Flag("unrecorded-reason", detail)])
    if len(text) < 200 and _EMPTY.fullmatch(text):
        return Grade(False, False, False, [Flag("empty-reason", "The agent is told nothing at all.")])
    scope, reason, alternative = parts_of(text)
    flags = []
    if not (scope or reason or alternative) and (name := _bare_name(text)):
        flags.append(Flag("bare-rule-name", f"{name} names a rule, and does not say what the rule forbids."))
    if clash := contradiction(text, aimed_at or [], project):
        flags.append(Flag("contradiction", f"{clash[0]} was refused, yet lies inside {clash[1]}, listed as allowed."))
    # A scope that the refusal itself belies tells the agent nothing.
    return Grade(scope and not clash, reason, alternative, flags)


def has_message(refusal: Refusal) -> bool:
    """A person's words and a program's output are not a gate's message, so nobody can reword them."""
    return refusal.kind not in WITHOUT_MESSAGE and not refusal.message.startswith(SANDBOX_DENIED)


def grade_refusal(refusal: Refusal) -> Grade | None:
    """With the call in hand, a contradiction shows even where the message does not repeat the path."""
    if not has_message(refusal):
        return None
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
