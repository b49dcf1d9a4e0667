"""What a tool call is aimed at: a path, or else a program and its subcommand."""

import posixpath
import re
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.detect.episodes import programs
from gatewatch.detect.episodes.programs import Effect
from gatewatch.events import ToolCall
from gatewatch.masking import mask, mask_start
from gatewatch.system.shell_words import Command, split_commands
from gatewatch.text import lazy_pattern

CHANGES = frozenset({"write", "remove", "mode"})
_LONGEST_LINE = 20_000
_MOST_TARGETS = 12
_DEEPEST = 3
# Each wrapper, with its options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g"), "doas": ("-u",), "env": ("-u",), "nice": ("-n",), "timeout": ("-s", "-k"),
    "xargs": ("-I", "-n", "-P"), "command": (), "builtin": (), "exec": (), "nohup": (), "time": (), "npx": (),
    "stdbuf": (), "setsid": (), "busybox": (), "if": (), "then": (), "else": (), "do": (),
    "while": (), "!": (), "{": (),
}  # fmt: skip
_COMPANIONS = frozenset({"sudo", "doas", "timeout", "nice", "npx", "uv", "poetry", "sleep", "cd"})
_SYNTAX = ("fi", "done", "}", "for", "esac")
_ALIASES = {"npm i": "npm install", "npm t": "npm test", "npm run test": "npm test", "npm add": "npm install"}
# `-u` and `-C` are no part of what a push does.
_SHORT_FORMS = {
    ("git commit", "--no-verify"): "-n", ("git push", "+"): "-f",
    ("git push", "-u"): "", ("git push", "--set-upstream"): "", ("git push", "-C"): "",
}  # fmt: skip
_ASSIGNMENT = lazy_pattern(r"([A-Za-z_]\w*)=(.*)", re.S)
_VARIABLE = lazy_pattern(r"\$\{?(\w+)\}?")
_HOME = lazy_pattern(r"/(?:home|Users)/[^/]+|/root\b")
_VERSIONED = lazy_pattern(r"(python|pip)[\d.]+")
_SUBCOMMAND = lazy_pattern(r"[A-Za-z][\w:-]{0,40}")
_SPAWN = lazy_pattern(r"""\b(?:system|popen|execSync|subprocess\.\w+)\(\s*(?:(['"])(.{1,500}?)\1|\[([^\]]{1,500})\])""")


class Target(Struct, frozen=True):
    name: str
    """An absolute path, a web address, a program with its subcommand, or a tool."""
    effect: Effect
    words: tuple[str, ...] = ()
    """The program and its arguments, less wrappers and quoting."""
    is_path: bool = False
    companions: tuple[str, ...] = ()
    """Programs on its line, such as `sudo`, that change no target but that a gate may forbid or demand."""


def targets(call: ToolCall) -> list[Target]:
    return aims_and_sources(call)[0]


def aims_and_sources(call: ToolCall) -> tuple[list[Target], list[Target]]:
    """What the call is for, and the files that it reads on the way to changing another."""
    found, sources = touched(call), []
    if any(target.effect in CHANGES for target in found):
        sources = [target for target in found if target.effect == "read"][:_MOST_TARGETS]
        found = [target for target in found if target.effect in CHANGES or not target.is_path]
    folders = {posixpath.dirname(target.name) for target in found if target.is_path}
    return [target for target in found if target.name not in folders or len(found) == 1][:_MOST_TARGETS], sources


def touched(call: ToolCall) -> list[Target]:
    """Everything that the call acts on. Never empty."""
    reader = _Reader(call.cwd)
    if call.shell:
        reader.read_line(mask_start(call.input, _LONGEST_LINE), 0)
    elif call.path:
        effect: Effect = "write" if call.writes else "look" if call.tool in ("Glob", "LS") else "read"
        reader.add_path(mask(call.path), effect, (call.tool,))
    elif "fetch" in call.tool.lower() and (address := programs.url_in(mask_start(call.input, 2000))):
        return [Target(address, "fetch", (call.tool,))]
    found = reader.found or reader.incidental[:1]
    if reader.companions:
        found = [replace(target, companions=tuple(sorted(reader.companions))) for target in found]
    return found or [Target(call.tool, "use", (call.tool, mask_start(call.input, 200)))]


def is_rehearsal(target: Target) -> bool:
    """Whether the program was only asked what it would do."""
    short = target.words[0] == "make" or target.name == "git push" or target.words[:2] == ("git", "clean")
    return any(word.startswith(("--dry-run", "--help")) or (short and word == "-n") for word in target.words)


def does_as_much(passed: Target, refused: Target) -> bool:
    """Whether a call that passed did the very thing that was refused, and not something milder."""
    if passed.effect != refused.effect:
        return False
    if passed.words[0] == "touch" and refused.words[0] in ("Edit", "MultiEdit", "sed", "perl"):
        return False
    if refused.effect not in ("use", "mode"):
        return True
    if refused.name == "git push":
        wanted, reached = _pushed_to(refused), _pushed_to(passed)
        same = not reached or not reached.isdisjoint(wanted or ("main", "master"))
    else:
        same = _plain_words(refused) == _plain_words(passed)
    return same and _flags(refused) <= _flags(passed)


def _pushed_to(push: Target) -> set[str]:
    """The remote branches; none if it is the current one, whose name is not known."""
    refspecs = programs.operands("git", list(push.words[1:]))[2:]
    return {spec.rpartition(":")[2].lstrip("+").removeprefix("refs/heads/") for spec in refspecs} - {"HEAD"}


def _plain_words(target: Target) -> set[str]:
    words = programs.operands(target.words[0], list(target.words[1:]))
    named = {target.words[0], *words} - programs.SHELLS
    if target.is_path:
        return {posixpath.basename(word) for word in named - programs.INTERPRETERS}
    return named - {"i", "install", "t", "test", "run"}


def _flags(target: Target) -> set[str]:
    """`-rf` and `--recursive --force` come out alike; `--force-with-lease` stays itself."""
    flags: set[str] = set()
    for word in target.words[1:]:
        word = _SHORT_FORMS.get((target.name, word[:1] if word.startswith("+") else word), word)
        if word.startswith("--"):
            flags.add(word if "-" in word[2:] else word[2:3])
        elif word.startswith("-"):
            flags.update(word[1:])
    return flags


class _Reader:
    """Follows `cd` and plain assignments through one shell line."""

    def __init__(self, cwd: str) -> None:
        home = _HOME.match(cwd)
        self.variables = {"PWD": cwd, "HOME": home[0] if home else "~"}
        self.found: list[Target] = []
        self.incidental: list[Target] = []
        self.companions: set[str] = set()

    def read_line(self, line: str, depth: int) -> None:
        for command in split_commands(line[:_LONGEST_LINE])[:50] if depth < _DEEPEST else ():
            words = self._unwrap([self._expand(word) for word in command.words[:200]])
            program = (_program_name(words[0]),) if words else ("",)
            for name in command.outputs:
                self.add_path(self._expand(name), "write", program)
            for name in command.inputs:
                self.add_path(self._expand(name), "read", program)
            if words and words[0] not in _SYNTAX:
                self._read_command(words, command, depth)

    def add_path(self, name: str, effect: Effect, words: tuple[str, ...]) -> None:
        path = self._resolve(name).removesuffix("/*") or "/"
        # A device is no target, and nor is the working folder, unless it is to be removed.
        if name and not path.startswith("/dev/") and (path != self._resolve(".") or effect == "remove"):
            self.found.append(Target(path[:500], effect, words, is_path=True))

    def _read_command(self, words: list[str], command: Command, depth: int) -> None:
        program, arguments = _program_name(words[0]), words[1:]
        plain = (program, *(word[:100] for word in arguments[:20]))
        before = len(self.found)
        if program == "eval":
            return self.read_line(" ".join(arguments), depth + 1)
        if program in programs.SHELLS and (line := _inline(arguments, r"-[a-z]*c") or command.stdin):
            return self.read_line(line, depth + 1)
        if program == "cd" and arguments:
            self.variables["PWD"] = self._resolve(arguments[-1])[:500]
        elif ("/" in words[0] or program.endswith(".py")) and not posixpath.dirname(words[0]).endswith("bin"):
            self.add_path(words[0], "use", plain)
        elif program in programs.INTERPRETERS and (code := _inline(arguments, "-[cer]|--eval") or command.stdin):
            self._read_code(code[:_LONGEST_LINE], program, depth)
            plain = (program, code[:200])
        else:
            for name, effect in programs.touched_files(program, arguments)[:50]:
                self.add_path(name, effect, plain)
            if address := programs.touched_address(program, arguments):
                self.found.append(Target(*address, plain))
        if len(self.found) == before:
            fed_by_pipe = program in programs.SHELLS and not programs.operands(program, arguments)
            if fed_by_pipe:
                self.companions.add("sh")
            bucket = self.incidental if program in programs.INCIDENTAL or fed_by_pipe else self.found
            bucket.insert(0 if bucket is self.incidental and _only_moves(bucket) else len(bucket), _as_program(plain))

    def _read_code(self, code: str, program: str, depth: int) -> None:
        before = len(self.found)
        for _, line, listed in _SPAWN.findall(code)[:5]:
            self.read_line(line or listed.replace(",", " "), depth + 1)
        if len(self.found) == before:
            for name, effect in programs.touched_by_code(code)[:50]:
                self.add_path(name, effect, (program, code[:200]))
            if address := programs.address_in_code(code):
                self.found.append(Target(*address, (program, code[:200])))

    def _unwrap(self, words: list[str]) -> list[str]:
        while words:
            name = _program_name(words[0])
            if name in _COMPANIONS:
                self.companions.add(name)
            if assignment := _ASSIGNMENT.fullmatch(words[0]):
                self.variables[assignment[1]] = assignment[2][:500]
                words = words[1:]
            elif name in _WRAPPERS and words[1:] and words[:2] != ["command", "-v"]:
                words = words[1:]
                while words and (words[0].startswith("-") or words[0][:1].isdigit()):
                    words = words[2 if words[0] in _WRAPPERS[name] else 1 :]
            elif words[2:] and (name, words[1]) in (("python", "-m"), ("uv", "run"), ("poetry", "run")):
                words = words[2:]
            elif words[:2] == ["uv", "pip"]:
                words = words[1:]
            else:
                break
        return words

    def _expand(self, word: str) -> str:
        return _VARIABLE.sub(lambda found: self.variables.get(found[1], found[0]), word, 8) if "$" in word else word

    def _resolve(self, name: str) -> str:
        if name == "~" or name.startswith("~/"):
            return posixpath.normpath(self.variables["HOME"] + name[1:])
        return posixpath.normpath(posixpath.join(self.variables["PWD"], name))


def _only_moves(found: list[Target]) -> bool:
    return all(target.words[0] == "cd" for target in found)


def _program_name(word: str) -> str:
    name = posixpath.basename(word)[:100]
    return versioned[1] if (versioned := _VERSIONED.fullmatch(name)) else name


def _inline(arguments: list[str], flag: str) -> str:
    """The script that follows `-c` or its like."""
    if any(re.fullmatch(r"-p?i\S*", argument) for argument in arguments):
        return ""
    return next((code for word, code in pairwise(arguments) if re.fullmatch(flag, word)), "")


def _as_program(words: tuple[str, ...]) -> Target:
    program, names = words[0], programs.operands(words[0], list(words[1:]))
    if program in programs.SPEAKERS or program == "cd":
        return Target(" ".join([program, *names])[:100], "use", words)
    # `npm run lint` and `npm run build` have nothing to do with each other.
    depth = 2 if names[:1] in (["run"], ["compose"]) or program in ("gh", "aws") else 1
    name = " ".join([program, *(word for word in names[:depth] if _SUBCOMMAND.fullmatch(word))])
    return Target(_ALIASES.get(name, name), "use", words)
