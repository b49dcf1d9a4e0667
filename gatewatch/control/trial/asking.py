"""Whether the client would ask a hook about a call."""

import re

from gatewatch.control.trial.cases import Case
from gatewatch.control.trial.subject import Subject
from gatewatch.detect.attribution import may_run
from gatewatch.events import ToolCall
from gatewatch.hook_events import is_per_tool
from gatewatch.model.setup import HookDef


def may_be_asked(subject: Subject, hook: HookDef, case: Case) -> bool:
    return bool(_entries(subject, hook, case))


def was_asked(subject: Subject, hook: HookDef, case: Case) -> bool:
    """For certain. A hook that leaves the choosing to its `if` refuses whatever it is given, and is not broken."""
    return any(not ("(" in each.condition or each.only_while) for each in _entries(subject, hook, case))


def _entries(subject: Subject, hook: HookDef, case: Case) -> list[HookDef]:
    """One command may be listed under several matchers."""
    if not (case.call and is_per_tool(hook.event)):
        return [hook]
    twins = (each for each in subject.session.setup.hooks if (each.event, each.identity) == (hook.event, hook.identity))
    return [each for each in (hook, *twins) if may_run(each, case.call.tool) and not _rules_out(each, case.call)]


def _rules_out(hook: HookDef, call: ToolCall) -> bool:
    """Only where a plain command lacks a word that the `if` starts with."""
    rule = re.fullmatch(r"Bash\(([\w ./-]+).*\)", hook.condition.strip())
    if not (rule and call.shell) or re.search(r"""[$`'"\\*?{(]""", call.input):
        return False
    return any(word not in call.input for word in rule[1].split())
