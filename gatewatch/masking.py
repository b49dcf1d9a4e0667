"""Masks likely secrets before text is stored or sent."""

import re

_TOKEN = re.compile(r"\b(?:sk-[\w-]{16,}|gh[pousr]_\w{20,}|AKIA[0-9A-Z]{16})")


def mask(text: str) -> str:
    return _TOKEN.sub("[masked]", text)
