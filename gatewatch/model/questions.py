"""A call that waits for a person, in words: one line for a row, and all of it for whoever answers."""

import json
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from gatewatch.masking import MASK, safe
from gatewatch.model.session import Question

HIDES_CODE = "what is masked in its command holds shell syntax, so it may run more than is shown"
_ASKING, _PLANNING = "AskUserQuestion", "ExitPlanMode"
_SUBJECTS = ("file_path", "notebook_path", "url", "query", "pattern", "skill", "description")
_UNSEEN = frozenset({"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"})


class Part(NamedTuple):
    """One of the questions that a prompt asks together."""

    text: str
    options: list[tuple[str, str]]
    """Each label, with what is said of it."""
    several: bool


def kind_of(tool: str) -> Literal["permission", "question", "plan"]:
    return "question" if tool == _ASKING else "plan" if tool == _PLANNING else "permission"


def asking_about(tool: str, given: dict[str, Any], asking: str) -> Question:
    """For a tool whose input holds `questions`."""
    parts = parts_of(given)
    more = f" (and {len(parts) - 1} more)" if len(parts) > 1 else ""
    words = safe(parts[0].text, 200) + more if parts else "Answer its question?"
    choices = [label for part in parts[:1] for label, _ in part.options]
    return Question(asking, "question", tool, words, given, choices)


def question_about(tool: str, given: dict[str, Any], asking: str = "") -> Question:
    """`given` is the call's input, masked."""
    if tool == _ASKING:
        return asking_about(tool, given, asking)
    if tool == _PLANNING:
        title = safe(str(given.get("plan") or "").strip().partition("\n")[0].lstrip("# "), 160)
        words = f"Approve the plan “{title}”?" if title else "Approve the plan?"
        return Question(asking, "plan", tool, words, given, ["allow", "deny"])
    if tool in ("Bash", "PowerShell") and "command" in given:
        action = f"Run {given['command']}"
    elif subject := next((given[key] for key in _SUBJECTS if given.get(key)), ""):
        action = f"{tool} {subject}"
    else:
        action = f"Use {tool} {json.dumps(given, ensure_ascii=False) if given else ''}"
    return Question(asking, "permission", tool, f"{safe(action, 200)}?", given, ["allow", "deny"])


def _tables(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def parts_of(given: dict[str, Any]) -> list[Part]:
    return [
        Part(
            str(each.get("question", "")),
            [
                (str(option.get("label", "")), "\n".join(str(text) for key, text in option.items() if key != "label"))
                for option in _tables(each.get("options"))
            ],
            each.get("multiSelect") is True,
        )
        for each in _tables(given.get("questions"))
    ]


def visible(text: str) -> str:
    """What a terminal would obey, or draw as a blank or as nothing, is spelt as its escape."""
    return "".join(
        ascii(sign)[1:-1] if sign not in " \n" and unicodedata.category(sign) in _UNSEEN else sign for sign in text
    )


def _fields(question: Question) -> Iterator[tuple[str, str]]:
    for name, value in sorted(question.input.items(), key=lambda item: item[0] not in ("command", *_SUBJECTS[:2])):
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def whole_call(question: Question) -> list[tuple[str, str]]:
    """Every field of the input with its value, uncut."""
    return [(visible(name), visible(value)) for name, value in _fields(question)]


def cautions(question: Question) -> list[str]:
    """What to know before answering, and each way in which `whole_call` differs from the call."""
    text, found = "".join(name + value for name, value in _fields(question)), list(question.notes)
    if MASK in text:
        found.append(f"What looks like a secret is shown as {MASK}. The session's own terminal shows it.")
    if visible(text) != text:
        found.append("It holds control or invisible characters, which are shown as escapes such as \\t and \\x1b.")
    return found
