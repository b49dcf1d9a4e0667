"""Text that stands in a refusal's record where the gate's own words would be."""

import re

from gatewatch.text import lazy_pattern

DROPPED_PROMPT = "The prompt never reached the model. Codex does not record the hook's reason."
DECLINED = "The approval was declined."
SANDBOX_DENIED = "The sandbox denied the command."
"""What the command printed follows it."""

_CLIENTS_WORDS = lazy_pattern(
    r"(?:Error: )?(?:Hook \S+ denied this tool|\w+ hook prevented continuation"
    r"|hook exited with code 2|No reason provided"
    r"|(?:Blocked|Permission denied|\w+ (?:stopped|blocked)) by (?:\w+ )?hook)\W*",
    re.I,
)


def is_stand_in(message: str) -> bool:
    """The gate may have given a reason, and the agent may have read it, but the record does not hold it."""
    return message in (DROPPED_PROMPT, DECLINED) or bool(_CLIENTS_WORDS.fullmatch(message))
