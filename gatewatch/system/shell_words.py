"""Splits a shell line into simple commands. It runs nothing, and accepts any text."""

import re
import shlex
from dataclasses import dataclass, field

from gatewatch.text import lazy_pattern

_TOKEN = lazy_pattern(
    r"""(?P<comment>\#[^\n]*)
    |(?P<redirect>\d?(?:<<<|<<-?|&>>?|>>|>\||>&|<&|>|<))
    |(?P<separator>[;&|()`\n])
    |(?P<word>(?:[^\s;&|()`<>'"\\]++|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\\.)++)""",
    re.X | re.S,
)
_QUOTED = lazy_pattern(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\(.)""", re.S)
_ESCAPE = lazy_pattern(r'\\(["\\$`])')
_INTERPRETER = lazy_pattern(r"(?:ba|da|z)?sh|python[\d.]*|node|bunx?|deno|ruby|perl|java|tsx|npx|uvx?", re.I)
_WRAPPER = lazy_pattern(r"env|exec|nohup|setsid|nice|timeout|\d[\d.]*[smhd]?")
_SCRIPT = lazy_pattern(r"\.(?:sh|bash|zsh|py|[cm]?js|ts|rb|pl|ps1)$")
_WRAPPED = lazy_pattern(r"(?s)\[ -r (.{1,4096}?/wrap/[\w-]+\.sh'?) \] && \. \1; (?!\s*\Z)")
_HEREDOC = lazy_pattern(r"""(?<!<)<<-?[ \t]*\\?(['"]?)(\w+)\1""")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    stdin: str = ""
    """A here-document or here-string."""


def unwrapped(line: str) -> tuple[str, str]:
    """The command, and the wrapper as the line spells it. Only a line that `gatewatch wrap` gave has one."""
    found = _WRAPPED.match(line)
    return (line[found.end() :], found[1]) if found else (line, "")


def split_commands(line: str) -> list[Command]:
    line, documents = _lift_documents(unwrapped(line)[0].replace("$(pwd)", "$PWD"))
    commands, redirect = [Command()], ""
    for token in _TOKEN.finditer(line.replace("\\\n", " ")):
        if token.lastgroup == "separator":
            commands.append(Command())
            redirect = ""
        elif token.lastgroup == "redirect":
            redirect = token[0].lstrip("0123456789")
        elif token.lastgroup == "word":
            _place(commands[-1], redirect, _QUOTED.sub(_unquote, token[0]), documents)
            redirect = ""
    return [command for command in commands if command.words or command.outputs]


def _place(command: Command, redirect: str, word: str, documents: list[str]) -> None:
    if not redirect:
        command.words.append(word)
    elif redirect == "<<<":
        command.stdin = word
    elif redirect.startswith("<<"):
        command.stdin = documents.pop(0) if documents else ""
    elif redirect == "<":
        command.inputs.append(word)
    elif not redirect.endswith("&"):
        command.outputs.append(word)


def _unquote(found: re.Match[str]) -> str:
    return found[1] or found[3] or _ESCAPE.sub(r"\1", found[2] or "")


def _lift_documents(text: str) -> tuple[str, list[str]]:
    """Take out the bodies of here-documents, which are data and not commands."""
    if "<<" not in text:
        return text, []
    kept, documents = [], []
    lines = iter(text.split("\n"))
    for line in lines:
        kept.append(line)
        for opening in _HEREDOC.finditer(line):
            body = []
            for inner in lines:
                if inner.strip() == opening[2]:
                    break
                body.append(inner)
            documents.append("\n".join(body))
    return "\n".join(kept), documents


def words_of(line: str) -> list[str]:
    """With its operators left in, as a person reads it."""
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def is_interpreter(name: str) -> bool:
    """It reads the script that it is given, which therefore need not be executable."""
    return bool(_INTERPRETER.fullmatch(name))


def is_wrapper(name: str) -> bool:
    """It runs the program that it is given. A number is an operand of its own, as in `timeout 5s`."""
    return bool(_WRAPPER.fullmatch(name))


def is_script(name: str) -> bool:
    return bool(_SCRIPT.search(name))
