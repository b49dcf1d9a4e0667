"""Splits a shell line into simple commands. It runs nothing, and accepts any text."""

import re
from dataclasses import dataclass, field

from gatewatch.patterns import lazy_pattern

_TOKEN = lazy_pattern(
    r"""(?P<comment>\#[^\n]*)
    |(?P<redirect>\d?(?:<<<|<<-?|&>>?|>>|>\||>&|<&|>|<))
    |(?P<separator>[;&|()`\n])
    |(?P<word>(?:[^\s;&|()`<>'"\\]++|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\\.)++)""",
    re.X | re.S,
)
_QUOTED = lazy_pattern(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\(.)""", re.S)
_ESCAPE = lazy_pattern(r'\\(["\\$`])')
_HEREDOC = lazy_pattern(r"""(?<!<)<<-?[ \t]*\\?(['"]?)(\w+)\1""")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    stdin: str = ""
    """A here-document or here-string."""


def split_commands(line: str) -> list[Command]:
    line, documents = _lift_documents(line.replace("$(pwd)", "$PWD"))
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
