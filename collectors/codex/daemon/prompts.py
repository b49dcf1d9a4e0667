"""A request of the daemon's that waits for a person."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from gatewatch.collectors.codex.daemon.link import Message, shaped
from gatewatch.collectors.codex.daemon.shapes import Asked, Questions

COMMAND, PATCH, QUESTION = (
    "item/commandExecution/requestApproval",
    "item/fileChange/requestApproval",
    "item/tool/requestUserInput",
)
PERMISSIONS, ELICITATION = "item/permissions/requestApproval", "mcpServer/elicitation/request"
FOR_A_PERSON = (COMMAND, PATCH, QUESTION, PERMISSIONS, ELICITATION)


class OpenPrompt(Struct, frozen=True):
    """It is not masked, so it is never stored."""

    id: str
    """A digest of the whole request, and so the same in each gatewatch."""
    request: int | str
    method: str
    about: Asked
    params: dict[str, Any]
    questions: Questions | None = None
    changes: list[dict[str, Any]] | None = None
    """Of a patch. They come apart from the request."""


def read_prompt(request: int | str, message: Message) -> OpenPrompt:
    about = shaped(message.params, Asked, message.method)
    questions = shaped(message.params, Questions, message.method) if message.method == QUESTION else None
    whole = msgspec.json.encode([request, message.method, message.params], order="sorted")
    return OpenPrompt(hashlib.sha256(whole).hexdigest()[:10], request, message.method, about, message.params, questions)
