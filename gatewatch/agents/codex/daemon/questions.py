"""The daemon's open requests, as the operator is shown them."""

import re
from typing import Any

from gatewatch.agents.codex.daemon.offers import own_folder
from gatewatch.collectors.codex import calls
from gatewatch.collectors.codex.daemon.prompts import COMMAND, PATCH, PERMISSIONS, OpenPrompt
from gatewatch.collectors.codex.daemon.shapes import Questions
from gatewatch.collectors.codex.daemon.watch import watch_of
from gatewatch.masking import safe
from gatewatch.masking.tool_input import hides_code, mask_fields
from gatewatch.model.questions import HIDES_CODE, asking_about, question_about
from gatewatch.model.session import Question, Session
from gatewatch.paths import Paths

# These say nothing of what an allow grants. Any other field is shown, known or not.
_BOOKKEEPING = {
    "threadId", "turnId", "itemId", "approvalId", "startedAtMs", "commandActions", "availableDecisions",
    "proposedExecpolicyAmendment", "proposedNetworkPolicyAmendments",
}  # fmt: skip
_USUAL = (("kind", "command"), ("environmentId", "local"))
_IN_A_SHELL = re.compile(r"(?:/usr)?/bin/(?:ba|z)?sh -l?c '([^']*)'")


def open_prompts(paths: Paths, session: Session) -> list[tuple[OpenPrompt, Question]]:
    """Its subagents' too, oldest first."""
    seen, found = watch_of(session.config_dir, own_folder(paths)).seen, []
    titles = {each.id: each.title for each in session.subagents}
    for thread in (thread for thread, each in seen.items() if each.session == session.id):
        for prompt in seen[thread].prompts:
            found.append((prompt, question := _question(prompt)))
            if thread != session.id:
                question.notes = [f"The subagent “{titles.get(thread, thread)}” asks."]
    return sorted(found, key=lambda pair: pair[0].about.started_at_ms)


def _question(prompt: OpenPrompt) -> Question:
    if prompt.questions:
        return _asked_in_words(prompt.id, prompt.questions)
    fields = {
        k: v for k, v in prompt.params.items() if v is not None and k not in _BOOKKEEPING and (k, v) not in _USUAL
    }
    if prompt.method == COMMAND:
        question = question_about(calls.SHELL, mask_fields(fields), prompt.id)
        if inner := _IN_A_SHELL.fullmatch(calls.as_text(fields.get("command"))):
            question.words = question_about(calls.SHELL, mask_fields({"command": inner[1]})).words
    elif prompt.method == PATCH:
        question = question_about(calls.PATCH, mask_fields(_patch(prompt.changes or []) | fields), prompt.id)
    else:
        tool = "request_permissions" if prompt.method == PERMISSIONS else "MCP server"
        words = f"{tool}: {calls.as_text(fields.get('message') or fields.get('reason')) or 'a request'}"
        return Question("", "permission", tool, safe(words, 200), mask_fields(fields))
    if why_not := _why_not_allow(prompt):
        question.why_not_allow, question.choices = why_not, ["deny"]
    return question


def _patch(changes: list[dict[str, Any]]) -> dict[str, Any]:
    """Each diff is a field of its own, so that it is shown as lines."""
    fields: dict[str, Any] = {"file_path": ", ".join(str(change.get("path")) for change in changes)} if changes else {}
    for number, change in enumerate(changes, 1):
        fields[f"change {number}"] = {key: value for key, value in change.items() if key != "diff"}
        fields[f"diff {number}"] = change.get("diff", "")
    return fields


def _why_not_allow(prompt: OpenPrompt) -> str:
    """PermissionRequest hooks have all ended before Codex asks, so an allow overrules none."""
    params = prompt.params
    if isinstance(offered := params.get("availableDecisions"), list) and "accept" not in offered:
        return "Codex does not offer to allow it just once"
    if prompt.method == PATCH:
        if params.get("grantRoot"):
            return "an allow may let it write in that folder for the rest of the session"
        return "" if prompt.changes else "the daemon did not tell what the patch changes"
    if params.get("kind", "command") != "command":
        return "it is no ordinary command"
    if not (params.get("command") or params.get("networkApprovalContext")):
        return "the daemon did not tell what the command is"
    return HIDES_CODE if hides_code(params) else ""


def _asked_in_words(asking: str, asked: Questions) -> Question:
    """A secret is not answered from here, since the audit trail keeps each answer."""
    parts = [
        {
            "question": part.question,
            "options": [{"label": each.label, "description": each.description} for each in part.options or ()],
        }
        for part in asked.questions
    ]
    secret = any(part.is_secret for part in asked.questions)
    return asking_about("request_user_input", mask_fields({"questions": parts}), "" if secret else asking)
