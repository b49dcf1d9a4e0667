"""What a tool call is aimed at: a path, or else a program and its subcommand."""

import posixpath
import re
from itertools import chain, pairwise

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.detect.episodes import inline_code, programs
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
    route: str = ""
    """Its program or wrapper, and its path, as they were written. A gate sees these."""
    place: str = ""
    """The folder that it ran in."""
    branch: str = ""


class Step(Struct, frozen=True):
    """One simple command of a line, less its wrappers."""

    program: str
    arguments: list[str]
    environment: dict[str, str]
    """The variables that the line gives it."""
    redirected: bool
    """Some of its output goes to a file."""


def targets(call: ToolCall) -> list[Target]:
    return aims_and_sources(call)[0]


def aims_and_sources(call: ToolCall) -> tuple[list[Target], list[Target]]:
    """What the call is for, and the files that it reads on the way to changing another."""
    found, sources = touched(call), []
    if any(target.effect in CHANGES for target in found):
        sources = [target for target in found if target.effect == "read"][:_MOST_TARGETS]
        found = [target for target in found if target.effect in CHANGES or not target.is_path]
    found = [target for target in found if target.name not in programs.GIT_LOOKS] or found
    folders = {posixpath.dirname(target.name) for target in found if target.is_path}
    return [target for target in found if target.name not in folders or len(found) == 1][:_MOST_TARGETS], sources


def touched(call: ToolCall) -> list[Target]:
    """Everything that the call acts on. Never empty."""
    reader = _Reader(call.cwd, mask(call.branch))
    if call.shell:
        reader.read_line(mask_start(call.input, _LONGEST_LINE), 0)
    elif call.path:
        effect: Effect = "write" if call.writes else "look" if call.tool in ("Glob", "LS") else "read"
        reader.route = call.tool
        for path in (call.path, *call.other_paths):
            reader.add_path(mask(path), effect, (call.tool,))
    elif "fetch" in call.tool.lower() and (address := programs.url_in(mask_start(call.input, 2000))):
        return [Target(address, "fetch", (call.tool,), route=call.tool)]
    found = reader.found or reader.incidental[:1]
    if reader.companions:
        found = [replace(target, companions=tuple(sorted(reader.companions))) for target in found]
    return found or [Target(call.tool, "use", (call.tool,), route=call.tool)]


def steps(line: str, cwd: str) -> list[Step]:
    reader = _Reader(cwd, "")
    reader.read_line(line, 0)
    return reader.steps


def home_of(cwd: str) -> str:
    return home[0] if (home := _HOME.match(cwd)) else "~"


def is_rehearsal(target: Target) -> bool:
    """Whether the program was only asked what it would do."""
    short = target.words[0] == "make" or target.name == "git push" or target.words[:2] == ("git", "clean")
    return any(word.startswith(("--dry-run", "--help")) or (short and word == "-n") for word in target.words)


class _Reader:
    """Follows `cd`, branch changes, plain assignments and `for` loops through one shell line."""

    def __init__(self, cwd: str, branch: str) -> None:
        self.variables = {"PWD": cwd, "HOME": home_of(cwd)}
        self.branch = "" if branch == "HEAD" else branch
        self.route = ""
        self.found: list[Target] = []
        self.incidental: list[Target] = []
        self.companions: set[str] = set()
        self.steps: list[Step] = []
        self._exported: dict[str, str] = {}

    def read_line(self, line: str, depth: int) -> None:
        outer, exported = self.route if depth else "", self._exported
        if depth:
            self._exported = dict(self.steps[-1].environment)
        for command in _unrolled(split_commands(line[:_LONGEST_LINE])[:50])[:100] if depth < _DEEPEST else ():
            written = [self._expand(word) for word in command.words[:200]]
            words = self._unwrap(written)
            self.route = f"{outer} {' '.join(command.words[:1])}".strip()[:100]
            program = (_program_name(words[0]),) if words else ("",)
            for name in command.outputs:
                self.add_path(self._expand(name), "write", program)
            for name in command.inputs:
                self.add_path(self._expand(name), "read", program)
            if words and words[0] not in _SYNTAX:
                if self._is_padding(words):
                    outer = words[0]
                self._add_step(written[: -len(words)], words, command)
                self._read_command(words, command, depth)
        self._exported = exported

    def add_path(self, name: str, effect: Effect, words: tuple[str, ...]) -> None:
        path = self._resolve(name).removesuffix("/*") or "/"
        # A device is no target, and nor is the working folder, unless it is to be removed.
        if name and not path.startswith("/dev/") and (path != self._resolve(".") or effect == "remove"):
            self.found.append(Target(path[:500], effect, words, is_path=True, route=f"{self.route} {name[:200]}"))

    def _is_padding(self, words: list[str]) -> bool:
        """A command that does nothing but keep what follows from a pattern that is anchored at the line's start."""
        return words[0] in ("true", ":") or (words[0] == "cd" and self._resolve(words[-1]) == self._resolve("."))

    def _add_step(self, prefix: list[str], words: list[str], command: Command) -> None:
        if words[0] == "export":
            self._exported |= _assignments(words)
            self.variables |= self._exported
        environment = self._exported | _assignments(prefix)
        self.steps.append(Step(_program_name(words[0]), words[1:], environment, bool(command.outputs)))

    def _read_command(self, words: list[str], command: Command, depth: int) -> None:
        program, arguments = _program_name(words[0]), words[1:]
        plain = (program, *(word[:100] for word in arguments[:20]))
        before = len(self.found)
        if program == "git":
            options, rest = programs.git_options(arguments)
            self.route = " ".join([self.route, *options, *rest[:1]])[:100]
        if program == "eval":
            return self.read_line(" ".join(arguments), depth + 1)
        if program in programs.SHELLS and (line := _inline(arguments, r"-[a-z]*c") or command.stdin):
            return self.read_line(line, depth + 1)
        if program == "cd" and arguments:
            self.variables["PWD"] = self._resolve(arguments[-1])[:500]
        elif program in programs.INTERPRETERS and (code := _inline(arguments, "-[cer]|--eval") or command.stdin):
            self._read_code(code[:_LONGEST_LINE], program, depth)
            plain = (program, code[:200])
        elif ("/" in words[0] or program.endswith(".py")) and not posixpath.dirname(words[0]).endswith("bin"):
            self.add_path(words[0], "use", plain)
        else:
            for name, effect in programs.touched_files(program, arguments)[:50]:
                self.add_path(name, effect, plain)
            if address := programs.touched_address(program, arguments):
                self.found.append(Target(*address, plain, route=self.route))
        if len(self.found) == before:
            self._add_program(plain)

    def _add_program(self, words: tuple[str, ...]) -> None:
        program, arguments, place = words[0], list(words[1:]), self._resolve(".")
        if program == "git":
            options, arguments = programs.git_options(arguments)
            place = next((self._resolve(folder) for flag, folder in pairwise(options) if flag == "-C"), place)
        named = _as_program((program, *arguments))
        target = replace(named, route=self.route, place=place, branch=self.branch)
        if target.name in programs.BRANCH_CHANGES and not {"--", "."} & set(arguments):
            self.branch = next((word for word in arguments[1:] if not word.startswith("-")), "")
        fed_by_pipe = program in programs.SHELLS and not programs.operands(program, arguments)
        if fed_by_pipe:
            self.companions.add("sh")
        bucket = self.incidental if program in programs.INCIDENTAL or fed_by_pipe else self.found
        bucket.insert(0 if bucket is self.incidental and _only_moves(bucket) else len(bucket), target)

    def _read_code(self, code: str, program: str, depth: int) -> None:
        before = len(self.found)
        for _, line, listed in _SPAWN.findall(code)[:5]:
            self.read_line(line or listed.replace(",", " "), depth + 1)
        if len(self.found) == before:
            for name, effect in inline_code.files_in(code)[:50]:
                self.add_path(name, effect, (program, code[:200]))
            if address := inline_code.address_in(code):
                self.found.append(Target(*address, (program, code[:200]), route=self.route))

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


def _unrolled(commands: list[Command]) -> list[Command]:
    """The body of the first `for name in words` is repeated for each word."""
    for start, head in enumerate(commands):
        if head.words[:1] == ["for"] and head.words[2:3] == ["in"] and head.words[3:]:
            end = next((at for at in range(start, len(commands)) if commands[at].words[:1] == ["done"]), start)
            turns = ([Command([f"{head.words[1]}={word}"]), *commands[start + 1 : end]] for word in head.words[3:15])
            return [*commands[:start], *chain.from_iterable(turns), *commands[end + 1 :]]
    return commands


def _assignments(words: list[str]) -> dict[str, str]:
    return {found[1]: found[2][:500] for word in words if (found := _ASSIGNMENT.fullmatch(word))}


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
