"""What each API error means, and what mends it."""

import re
from typing import NamedTuple

from gatewatch.detect.turn_state import TurnState
from gatewatch.model.finding import Finding
from gatewatch.text import lazy_pattern, one_line
from gatewatch.times import local_time


class _Sort(NamedTuple):
    signs: re.Pattern[str]
    """Sought in the client's name for the error, and in its text."""
    explanation: str
    action: str


def _sort(signs: str, explanation: str, action: str) -> _Sort:
    return _Sort(lazy_pattern(signs, re.I), explanation, action)


_USAGE_LIMIT = _sort(
    r"usage[ _]limits?|(?:hit|reached) your .{0,30}limit|limit reached|out of .{0,12}usage",
    "The account has used up its allowance.",
    "Raise the limit, or wait until it resets{when}. Then resume the session.",
)
_IN_THE_CONVERSATION = (
    _sort(
        r"autocompact.{0,4}thrashing",
        "The context fills again straight after each compaction.",
        "Clear the conversation, or start a new one, and have the agent read large files and output in parts.",
    ),
    _sort(
        r"prompt[ _](?:is )?too[ _]long|context[ _](?:window|length|limit)|input is too long",
        "The conversation no longer fits the model's context, and waiting does not change that.",
        "Compact or clear the conversation, then tell the agent to carry on.",
    ),
    _sort(
        r"(?:request|image|pdf)[ _](?:was |is )?too[ _]large|could not process image|\b413\b",
        "Something in the conversation, such as an image, is more than the API takes.",
        "Rewind to before it was added, or compact the conversation. Then tell the agent to carry on.",
    ),
    _sort(
        r"tool_history_mismatch|tool use concurrency|`tool_(?:use|result)`|`thinking`",
        "The API rejects the conversation's history, which every retry sends again.",
        "Rewind the conversation to before the error, or start a new one.",
    ),
)
# The first that fits wins, so a broad code such as `rate_limit` comes after the words that narrow it.
_SORTS = (
    *_IN_THE_CONVERSATION,
    _sort(
        r"billing|credit balance|spend[ _]limit|budget|insufficient_quota|quota exceeded",
        "The account is out of credit, or at a limit on spending.",
        "Add credit or raise the limit, then resume the session.",
    ),
    _USAGE_LIMIT,
    _sort(
        r"request_forbidden|permission_error|\b403\b|organization .{0,30}disabled|disabled organization",
        "The API knows the account, and does not let it make this request.",
        "Check what the account or the key may use, then resume the session.",
    ),
    _sort(
        r"authentication|unauthorized|\b401\b|/login|invalid api key|token .{0,20}(?:expired|revoked)",
        "The API does not accept the session's credentials.",
        "Log in again, or mend the API key. Then resume the session.",
    ),
    _sort(
        r"model_not_found|issue with the selected model",
        "The model does not exist, or the account may not use it.",
        "Choose another model, then resume the session.",
    ),
    _sort(
        r"content filter|usage policy|(?:cyber|bio|misalignment)_policy",
        "The provider's policy refused the request or the reply.",
        "Reword the task, or rewind to before the refusal, and then carry on.",
    ),
    _sort(
        r"max_output_tokens|output token maximum",
        "One reply ran past the limit on output.",
        "Resume the session and ask for the work in smaller steps, or raise that limit.",
    ),
    _sort(
        r"rate[ _]limit|too many requests|\b429\b",
        "Requests came faster than the account may make them.",
        "Wait a little{when}, or run fewer agents at once. Then resume the session.",
    ),
    _sort(
        r"connect|socket|network|proxy|timed out|certificate|\bE(?:NOTFOUND|CONNRESET)\b",
        "The client could not reach the API, or lost it.",
        "Check the network and any proxy, then resume the session.",
    ),
    _sort(
        r"overloaded|server[ _]error|high demand|Error:? 5\d\d\b",
        "The fault is on the provider's side.",
        "Resume the session. If that fails alike, try later or with another model.",
    ),
)
_UNKNOWN = ("gatewatch does not know this error.", "Mend what the error names, then resume the session.")
_RESET = lazy_pattern(r"(?:resets?|regain access|try again) ((?:at |on |in )?(?=[^·∙.]{0,14}\d)[^·∙.|]{1,60})", re.I)


def api_error(turn: TurnState) -> Finding:
    text = one_line(turn.ending_text, 300)
    plain = re.sub(r"^API Error: |\|\d+$", "", text)
    sort = next((sort for sort in _SORTS if sort.signs.search(f"{turn.error_code} {text}")), None)
    explanation, action = sort[1:] if sort else _UNKNOWN
    said = _RESET.search(text)
    when = local_time(turn.limit_resets, "%a %d %b at %H:%M") if turn.limit_resets else said[1].strip() if said else ""
    if sort is _USAGE_LIMIT and not when:
        explanation += " The client does not say when it resets."
    summary = f"The turn ended on an API error: {one_line(plain, 120)}"
    finding = Finding.of("api-error", summary, explanation, action.format(when=when and f" ({when})"), turn.ended)
    finding.evidence, finding.subject = [text], one_line(plain, 60)
    return finding


def needs_hands(finding: Finding) -> bool:
    """Whether the conversation itself must be changed, so that a plain request to carry on would fail alike."""
    return any(finding.action == sort.action for sort in _IN_THE_CONVERSATION)
