"""Describes Codex's tool calls, under the names that its hooks' matchers see."""

import os
import re
from typing import Any
from zlib import crc32

import orjson

from gatewatch.events import ToolCall
from gatewatch.masking import shorten

SHELL, PATCH, POLL, SCRIPT = "Bash", "apply_patch", "write_stdin", "exec"
_SHELL_TOOLS = ("exec_command", "shell_command", "shell")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_LONGEST_INPUT = 4000


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def tool_name(name: str, namespace: str = "") -> str:
    if name in _SHELL_TOOLS:
        return SHELL
    return f"{namespace.removesuffix('__')}__{name}" if namespace.startswith("mcp__") else name


def command_line(command: object) -> str:
    """The command inside `["/bin/bash", "-lc", COMMAND]`, or the words of any other."""
    if not isinstance(command, list):
        return as_text(command)
    words = [as_text(word) for word in command]
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)


def parse_arguments(text: str) -> dict[str, Any]:
    """A model's arguments need not be JSON."""
    try:
        arguments = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def describe(time: float, call: str, tool: str, raw: str, arguments: dict[str, Any], cwd: str) -> ToolCall:
    """`raw` is the input as the model wrote it, and `arguments` what could be read from that."""
    if tool == SHELL and (command := command_line(arguments.get("cmd") or arguments.get("command"))):
        folder = os.path.join(cwd, workdir) if (workdir := as_text(arguments.get("workdir"))) else cwd
        return ToolCall(time, call, tool, command, shell=True, cwd=folder)
    if tool == PATCH and _PATCHED_FILE.search(patch := as_text(arguments.get("input")) or raw):
        return _patch_call(time, call, patch, cwd)
    if path := as_text(arguments.get("path")):
        return ToolCall(time, call, tool, path, path=path, cwd=cwd)
    return ToolCall(time, call, tool, shorten(raw, _LONGEST_INPUT), cwd=cwd)


def _patch_call(time: float, call: str, patch: str, cwd: str) -> ToolCall:
    pieces = _PATCHED_FILE.split(patch)
    changes = {name.strip(): change for name, change in zip(pieces[1::2], pieces[2::2], strict=True)}
    path, *others = changes
    made = ToolCall(time, call, PATCH, path, path=path, writes=True, cwd=cwd, other_paths=tuple(others[:50]))
    made.digest = crc32(patch.encode(errors="replace"))
    settings = [change for name, change in changes.items() if name.endswith(("hooks.json", "config.toml"))]
    if lines := "".join(settings).splitlines():
        made.content = shorten("\n".join(line[1:] for line in lines if line.startswith("+")), _LONGEST_INPUT)
        made.replaced = shorten("\n".join(line[1:] for line in lines if line.startswith("-")), _LONGEST_INPUT)
    return made
