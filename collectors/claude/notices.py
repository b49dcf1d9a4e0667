"""The blocks that the client reports in words of its own: of prompts, local commands, skills and background hooks."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.denials import split_hook
from gatewatch.collectors.claude.hook_records import HookRecords, hook_refusal
from gatewatch.collectors.claude.results import LONGEST_MESSAGE
from gatewatch.collectors.own_hooks import WAKE_EVENTS, WAKE_LEAD, WAKE_SUMMARY
from gatewatch.collectors.records import text_field
from gatewatch.events import Event, LimitAwaited, OwnWords, Passed, Prompt, SubagentEnded, TurnEnded
from gatewatch.hook_events import namesakes
from gatewatch.masking import shorten
from gatewatch.text import OWN_MARK, lazy_pattern
from gatewatch.times import parse_timestamp

HALTED_PROMPT = "Operation stopped by hook"
WAKE_LIMIT = " (started no turn: hook wake limit reached)</summary>"
_BLOCKED_PROMPT = lazy_pattern(r"(UserPrompt(?:Submit|Expansion)) operation blocked by hook:")
_LOCAL_OUTPUT = lazy_pattern(r"<local-command-std(?:out|err)>(?:Error: )*")
_GOAL_SET, _MODEL_SET = "Goal set: ", "Set model to "
_LOCAL_BLOCKS = {
    "PreCompact": lazy_pattern(r"(?:Error during compaction: (?:Error: )?)?Compaction blocked by PreCompact hook:?"),
    "PreModelSwitch": lazy_pattern(r"Model switch to [^\n]{1,200}? was blocked by a PreModelSwitch hook:?"),
    "PreSkillShellCommand": lazy_pattern(HALTED_PROMPT + ":?"),
}
_SKILL_LINE = lazy_pattern(r"(?s)\[not run: blocked by hook(?:: (.{0,2000}?))?\]")
_TASK = lazy_pattern(r"<task-notification>\s*<task-id>([^<]+)</task-id>")
_WAKE = lazy_pattern(
    r"(?s)<task-notification>\s*<summary>([^\n]*)</summary>\s*</task-notification>\s*<system-reminder>\s*"
    r'(?:Stop hook blocking error from command "(\w+)[^"\n]*":)?(.*?)(?:</system-reminder>|$)'
)
_AWAITS_LIMIT = lazy_pattern(r"Usage limit reached.{0,40}continu\w+ automatically")
_AWAITS_NO_MORE = ("Automatic continue", "Usage limit has reset", "Waiting for usage limits")
_STOCK_SUMMARY = "Stop hook feedback"
_IDLE = lazy_pattern(r'">\n\{"type":"idle_notification","from":"([^"]+)","timestamp":"([^"]+)"')


def prompt_notice(record: Record, text: str, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
    """A hook blocked or halted a prompt. A halted one is in the transcript, unless it was still to be expanded."""
    if blocked := _BLOCKED_PROMPT.match(text):
        hook, reason = split_hook(text[blocked.end() :].partition("\n\nOriginal prompt:")[0].strip())
        # A system message follows the stock reason.
        out.append(hook_refusal(time, uuid, blocked[1], hook, reason.removeprefix("Blocked by hook\n\n")))
    elif text.startswith(HALTED_PROMPT):
        marked = "promptHookNotice" in record or "prompt_hook_notice" in record
        submitted = "promptSubmitEnding" in record or "prompt_submit_outcome" in record if marked else hooks.unanswered
        event = "UserPromptSubmit" if submitted else "UserPromptExpansion"
        reason = text.removeprefix(HALTED_PROMPT).removeprefix(":").strip() or HALTED_PROMPT
        out.append(hook_refusal(time, uuid, event, None, reason, effect="halt"))
    else:
        return
    hooks.unanswered = False


def local_output(text: str, time: float, uuid: str, out: list[Event]) -> None:
    """What a command such as `/compact` printed."""
    # Most of it tells nothing, and cutting a long text means masking it.
    if (lead := _LOCAL_OUTPUT.match(text)) and _tells(text[lead.end() : lead.end() + 1000]):
        printed = shorten(text, LONGEST_MESSAGE)[lead.end() :].partition("</local-command-std")[0]
        printed_by_command(printed, time, uuid, out)


def _tells(printed: str) -> bool:
    return printed.startswith((_GOAL_SET, _MODEL_SET)) or any(lead.match(printed) for lead in _LOCAL_BLOCKS.values())


def printed_by_command(printed: str, time: float, uuid: str, out: list[Event]) -> None:
    if printed.startswith(_GOAL_SET):
        out.append(Prompt(time, f"/goal {printed.removeprefix(_GOAL_SET)}"))
    elif printed.startswith(_MODEL_SET):
        out.append(Passed(time, "PreModelSwitch"))
    for event, lead in _LOCAL_BLOCKS.items():
        if blocked := lead.match(printed):
            out.append(hook_refusal(time, uuid, event, *split_hook(printed[blocked.end() :].strip())))


def skill_text(text: str, time: float, uuid: str, out: list[Event]) -> None:
    """A skill's text has a mark in place of each shell line that was refused. They are one try."""
    if refused := _SKILL_LINE.search(text):
        out.append(hook_refusal(time, uuid, "PreSkillShellCommand", None, (refused[1] or "").strip()))
    else:
        out.append(Passed(time, "PreSkillShellCommand"))


def limit_notice(text: str, time: float, out: list[Event]) -> None:
    if (awaited := bool(_AWAITS_LIMIT.match(text))) or text.startswith(_AWAITS_NO_MORE):
        out.append(LimitAwaited(time, awaited))


def _operators_words(text: str) -> str:
    """Those of gatewatch's own wake, marked. A gate that only quotes one is still a gate."""
    found = _WAKE.match(text) if WAKE_LEAD in text else None
    if not found or not (found[1] == WAKE_SUMMARY or found[2] in WAKE_EVENTS):
        return ""
    return f"{OWN_MARK} {found[3].partition(WAKE_LEAD)[2].strip()}"


def task_notice(text: str, time: float, uuid: str, hooks: HookRecords, out: list[Event], in_turn: bool = False) -> None:
    """A background task has ended, a background hook has objected, or the operator has woken the agent."""
    if task := _TASK.match(text):
        out.append(SubagentEnded(time, task[1]))
    elif words := _operators_words(text):
        hooks.unanswered = not in_turn
        out.append(OwnWords(time, words) if in_turn else Prompt(time, words))
    elif WAKE_LIMIT not in text[:1000]:  # That one was counted when it was held back.
        _wake(text, time, uuid, hooks, out)


def held_back(record: Record, time: float, hooks: HookRecords, out: list[Event]) -> None:
    """The objection that the client queued and did not wake the agent for."""
    text = text_field(record, "content").replace(WAKE_LIMIT, "</summary>", 1)
    if not _operators_words(text) and _wake(text, time, f"{hooks.reply}:wake:{time}", hooks, out):
        out.append(TurnEnded(time, "cap"))


def _wake(text: str, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> bool:
    """A hook's own `rewakeMessage` takes the place of its event's name, and its `rewakeSummary` then names it."""
    if found := _WAKE.match(shorten(text, LONGEST_MESSAGE)):
        summary, event, reason = found.groups()
        at_stop = event is not None and hooks.stop_event in namesakes(event)
        hook = (hooks.in_background if at_stop else None) or (None if summary == _STOCK_SUMMARY else summary)
        event = hooks.stop_event if at_stop or event is None else event
        out.append(hook_refusal(time, uuid, event, hook, reason.strip(), effect="wake"))
    return bool(found)


def teammate_message(text: str, time: float, out: list[Event]) -> None:
    """It names a teammate, whose id is `a`, that name, a dash and a number."""
    for name, stamp in _IDLE.findall(text):
        out.append(SubagentEnded(min(time, parse_timestamp(stamp) or time), f"a{name}"))
