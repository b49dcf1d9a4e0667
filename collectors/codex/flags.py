"""The parts of Codex's command line that decide which hooks it runs."""

import contextlib
import tomllib
from typing import NamedTuple

from gatewatch.collectors.base import Record

_WITH_VALUE = {"-c": "-c", "--config": "-c", "-p": "-p", "--profile": "-p", "--enable": "true", "--disable": "false"}


class Flags(NamedTuple):
    profile: str = ""
    overrides: tuple[str, ...] = ()
    """`key=value`, in TOML."""
    trust_all: bool = False
    ignore_user_config: bool = False

    def config(self) -> Record:
        merged: Record = {}
        for override in self.overrides:
            # Codex takes a value that is not TOML for a string, and no string defines a hook.
            with contextlib.suppress(tomllib.TOMLDecodeError):
                merged = merge(merged, tomllib.loads(override))
        return merged


def read_flags(arguments: tuple[str, ...]) -> Flags:
    options = arguments[1 : arguments.index("--")] if "--" in arguments else arguments[1:]
    profile, overrides = "", []
    for word, following in zip(options, (*options[1:], ""), strict=False):
        name, joined, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
        meaning, value = _WITH_VALUE.get(name), value.removeprefix("=") if joined else following
        if meaning == "-p":
            profile = value
        elif meaning:
            overrides.append(value if meaning == "-c" else f"features.{value}={meaning}")
    trust_all, ignore_user_config = "--dangerously-bypass-hook-trust" in options, "--ignore-user-config" in options
    return Flags(profile, tuple(overrides), trust_all, ignore_user_config)


def merge(weaker: Record, stronger: Record) -> Record:
    merged = dict(weaker)
    for key, value in stronger.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both else value
    return merged
