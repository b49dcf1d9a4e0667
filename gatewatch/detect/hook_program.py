"""Finds what a hook's shell line runs, behind its launchers and its plumbing. The answer serves only to name it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gatewatch.system.shell_words import is_script, split_commands
from gatewatch.text import lazy_pattern

_LONGEST = 8000
_DEEPEST = 4
_BEFORE = lazy_pattern(
    r"(?s)if|then|elif|else|do|while|until|!|\{|time|\w+=.*|-.*|\d[\d.]*[smhd]?"
    r"|(?:\S*/)?(?:env|exec|nohup|setsid|nice|g?timeout|xargs|sudo|command|cross-env)"
)
_PLUMBING = lazy_pattern(
    r"\W*|fi|done|esac|for|case|in|cd|pushd|test|echo|printf|printenv|cat|jq|[ef]?grep|rg|sed|awk|cut|tr|head|tail|wc"
    r"|sort|uniq|tee|read|set|unset|export|local|eval|source|exit|return|true|false|break|continue|trap|sleep|date|pwd"
    r"|ls|find|stat|ps|mkdir|touch|rm|mv|cp|chmod|mktemp|dirname|basename|realpath|readlink|which|type|hash|git|bc"
    r"|cygpath|uname|shift|wait"
)
_INTERPRETER = lazy_pattern(
    r"(?i)(?:(?:ba|da|z)?sh|py(?:thon[\d.]*)?|node|bun|deno|ruby|perl|php|tsx|ts-node|pwsh|powershell)(?:\.exe)?"
    r"|\$\{?(?:\w*_)?(?:python|py|node|shell)(?:_?bin)?\b.*"
)
_RUNNER = lazy_pattern(
    r"(?:npx|bunx|pnpx|uvx|(?:pnpm|yarn) (?:dlx|exec)|(?:npm|bun|mise) (?:exec|x)|uv tool run|bundle exec"
    r"|(?:uv|pipx|poetry|pdm|hatch|pipenv|pixi|go) run)(?= )"
)
_NAMES_THE_PACKAGE = ("--from", "--package", "--spec")
_TAKES_A_VALUE = lazy_pattern(
    r"--(?:with(?:-\w+)?|python|project|directory|extra|group|env-file|(?:default-|extra-)?index(?:-url)?|prefix|cwd"
    r"|registry|cache(?:-dir)?|filter|dir|import|require|loader|config|from|package|spec)|-[pwCrWX]|-ExecutionPolicy"
)
_INLINE_FLAG = lazy_pattern(r"-[a-z]{0,2}[ce]|--eval|-Command|eval")
# Tests, arithmetic and the patterns of a `case`.
_NO_COMMAND = lazy_pattern(
    r"\[\[.{0,500}?\]\]|\$\(\([^\n]{0,200}?\)\)|(?<=\bin)\s[^;\n()]{0,300}\)|(?<=;;)[^;()]{0,300}\)"
)
_SUBSTITUTION = lazy_pattern(r"\$\((?:[^()]|\([^()]*\))*\)(?=\"?/)|\$\{\w+:-\$\([^()]*\)\}")
_VARIABLE = lazy_pattern(r"\$(?:\{(\w+)\}|(\w+))")
_MENTIONED = lazy_pattern(r"(?:hooks|scripts)/[\w./-]+\.(?:sh|py|[cm]?js|ts)\b")
_LOADED = lazy_pattern(r"""(?:^|[;&] *)(?:source|[.:]) +["']?([^\s;&|]{1,300}\.(?:ba|z)?sh)\b""")
_PROGRAM = lazy_pattern(r"[\w@][\w.+-]*")


class Program(NamedTuple):
    kind: Literal["script", "package", "command"]
    path: str
    """The script or command as written, or the package with no version."""
    arguments: tuple[str, ...] = ()


def program_of(line: str) -> Program | None:
    """None for a line that does its own work. A script counts before a package, and that before any other command."""
    found = list(_programs(line[:_LONGEST], 0))
    if not found and (loaded := _LOADED.search(line[:_LONGEST])):
        return Program("script", loaded[1])
    return min(found, key=lambda program: ("script", "package", "command").index(program.kind), default=None)


def _programs(line: str, depth: int) -> Iterator[Program]:
    values: dict[str, str] = {}
    for command in split_commands(_SUBSTITUTION.sub("$ROOT", _NO_COMMAND.sub(" ", line))):
        words = [_VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), w) for w in command.words]
        for name, is_set, value in (word.partition("=") for word in words):
            if is_set and name.isidentifier() and value:
                values[name] = value[:300]
        if not {"-v", "-V"}.isdisjoint(words) and "command" in words:
            continue
        yield from _run(words, depth)


def _run(words: list[str], depth: int) -> Iterator[Program]:
    words = [word for at, word in enumerate(words) if not at or words[at - 1] != "-I"]  # The placeholder of `xargs`.
    words = words[next((at for at, word in enumerate(words) if not _BEFORE.fullmatch(word)), len(words)) :]
    if not words or depth > _DEEPEST:
        return
    name, rest = re.split(r"[/\\]", words[0])[-1], words[1:]
    if runner := _RUNNER.match(" ".join([name, *rest[:3]])):
        yield from _package(name, words[runner[0].count(" ") + 1 :], depth)
    elif _INTERPRETER.fullmatch(name):
        yield from _interpreted(name, rest[rest[:1] == ["run"] :], depth)
    elif is_script(name) or name.endswith((".cmd", ".go")) or re.search(r"(?:hooks|scripts)/[\w.-]+$", words[0]):
        yield from _script(words)
    elif _PROGRAM.fullmatch(name) and not _PLUMBING.fullmatch(name):
        yield Program("command", words[0], tuple(rest))


def _script(words: list[str]) -> Iterator[Program]:
    """One that is given another script is only its launcher."""
    given = (at for at in range(1, len(words)) if is_script(words[at]) and not words[at - 1].startswith("-"))
    start = max((at for at in given if "*" not in words[at]), default=0)
    if _PROGRAM.fullmatch(re.split(r"[/\\]", words[start])[-1].lstrip(".")):
        yield Program("script", words[start].replace("\\", "/"), tuple(words[start + 1 :]))


def _operands(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The leading options, and what follows them."""
    options, at = {}, 0
    while at < len(words) and words[at].startswith("-"):
        flag, joined, value = words[at].partition("=")
        takes = not joined and bool(_TAKES_A_VALUE.fullmatch(flag))
        options[flag] = "".join(words[at + 1 : at + 2]) if takes else value
        at += 1 + takes
    return options, words[at:]


def _interpreted(interpreter: str, words: list[str], depth: int) -> Iterator[Program]:
    options, rest = _operands(words)
    if not rest:
        return
    if "-m" in options:
        yield Program("package", rest[0], tuple(rest[1:]))
    elif not any(map(_INLINE_FLAG.fullmatch, options)) or (is_script(rest[0]) and " " not in rest[0]):
        yield from _script(rest)
    elif interpreter.endswith("sh"):
        yield from _programs(rest[0], depth + 1)
    elif scripts := [word for word in rest[1:] if is_script(word)] or _MENTIONED.findall(rest[0]):
        yield from _script(scripts[-1:])


def _package(runner: str, words: list[str], depth: int) -> Iterator[Program]:
    options, rest = _operands(words)
    flags = (*_NAMES_THE_PACKAGE, "-p") if runner.endswith("px") else _NAMES_THE_PACKAGE
    named = next((options[flag] for flag in flags if options.get(flag)), "")
    if not rest:
        return
    if "-m" in options or "--module" in options:
        yield Program("package", rest[0], tuple(rest[1:]))
    elif _INTERPRETER.fullmatch(_bare(rest[0])):
        yield from _interpreted(_bare(rest[0]), rest[1:], depth + 1)
    elif is_script(rest[0]) or rest[0].endswith(".go") or (rest[0].startswith((".", "/", "$", "~")) and not named):
        yield from _script(rest)
    elif named and _PROGRAM.match(_bare(named)):
        yield Program("package", _bare(named), tuple(rest))
    elif _PROGRAM.match(_bare(rest[0])):
        yield Program("package", _bare(rest[0]), tuple(rest[1:]))


def _bare(requirement: str) -> str:
    """`guard` for `guard@1.2`, `guard[cli]>=1` and `git+https://host/owner/guard.git@main`."""
    name = re.sub(r"^\w[\w+]*:(?://[^/]*/)?", "", requirement)
    name = re.split(r"(?<=.)[@#\[=<>~!\s]", name)[0].rstrip("/")
    return name if name.startswith("@") else name.rpartition("/")[2].removesuffix(".git")
