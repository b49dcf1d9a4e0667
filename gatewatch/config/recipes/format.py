"""What a recipe's file holds, and how it tells its gate from others.

A recipe is NAME.toml in this folder. Its patterns are regular expressions that match at the start. A script's name is
no sign, since many plugins have a `stop-hook.sh`. A recipe never attributes a refusal to a hook, so a bypass reaches
what it would without the recipe.
"""

import re
from functools import lru_cache

from gatewatch.config.types import Section, Text
from gatewatch.model.setup import HookDef
from gatewatch.system.shell_words import is_interpreter, is_wrapper, split_commands

_BEFORE_THE_PROGRAM = r"(?s)-.*|\w+=.*|run|dlx|pnpm|yarn|npm"
_LONGEST_COMMAND = 8000


@lru_cache(maxsize=4096)
def programs(command: str) -> tuple[tuple[str, ...], ...]:
    """Each simple command of a shell line, from its program or script on."""
    found = []
    for each in split_commands(command[:_LONGEST_COMMAND]):
        start = next((place for place, word in enumerate(each.words) if not _only_launches(word)), None)
        if start is not None:
            found.append(tuple(each.words[start:]))
    return tuple(found)


def _only_launches(word: str) -> bool:
    name = word.rpartition("/")[2]
    return is_interpreter(name) or is_wrapper(name) or re.fullmatch(_BEFORE_THE_PROGRAM, word) is not None


@lru_cache(maxsize=4096)
def _runs(patterns: tuple[str, ...], command: str) -> bool:
    lines = (" ".join(word.replace(" ", "_") for word in words) for words in programs(command) if patterns)
    return any(re.match(rf"(?:\S*/)?(?:{pattern})(?: |$)", line) for line in lines for pattern in patterns)


def _starts_with(patterns: tuple[str, ...], message: str) -> bool:
    return any(re.match(pattern, message.lstrip()) for pattern in patterns)


class Signs(Section, frozen=True):
    plugins: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """Patterns for the program that the hook runs, less any folders before it, and for its first arguments."""
    messages: tuple[str, ...] = ()
    """Patterns for the start of a refusal that no other gate would write."""
    script: tuple[str, ...] = ()
    """Texts that a copy of a loop's script holds, all of them."""


class Loop(Section, frozen=True):
    """A Stop gate that blocks on purpose. One with no `file` belongs to whichever session it blocks."""

    file: str = ""
    """In the project. Its front matter has the keys below, and its body is what the gate feeds back."""
    round: str = ""
    limit: str = ""
    session: str = ""
    started: str = ""
    commands: tuple[str, ...] = ()
    """The slash commands that start it."""


class Port(Section, frozen=True):
    default: int
    per_user: int = 1
    """The user's id, modulo this, is added to the default."""
    file: str = ""
    key: str = ""
    """The key of that JSON file, and the environment variable, that move it."""


class Daemon(Section, frozen=True):
    probe: Text
    start: str = ""
    stop: str = ""
    forks: bool = False
    start_timeout: float = 10.0
    port: Port | None = None
    """Fills in `{port}` in `probe`."""


class Recipe(Section, frozen=True, kw_only=True):
    name: str
    about: Text
    """What the gate does."""
    source: Text
    """What it was made from."""
    label: str = ""
    """The name to show, if not the file's."""
    know: Signs
    remedy: str = ""
    """Sentences for the advice of a finding, unless the gate is guarding."""
    faults: tuple[str, ...] = ()
    """Patterns for refusals which mean that the gate failed, and never judged the call."""
    replies: tuple[str, ...] = ()
    """Patterns for its answers to a command that the operator typed as a prompt."""
    rule: str = ""
    """For a rule engine: a pattern whose group is the name of a rule in a refusal."""
    rule_files: str = ""
    """A glob, in the project, for the files whose front matter has such a `name`."""
    token: str = ""
    """The gate's bypass file, for a hook whose command runs the recipe's program."""
    disable_env: str = ""
    """Its off switch, as in `[[supervisor]]`."""
    loop: Loop | None = None
    daemon: Daemon | None = None

    @property
    def has_powers(self) -> bool:
        """Whether there is anything to accept."""
        return bool(self.daemon or self.disable_env or self.token)

    def runs(self, *commands: str | None) -> bool:
        return any(command and _runs(self.know.commands, command) for command in commands)

    def defines(self, hook: HookDef) -> bool:
        return hook.plugin.partition("@")[0] in self.know.plugins or self.runs(hook.command, hook.resolved)

    def wrote(self, message: str) -> bool:
        return _starts_with(self.know.messages, message)

    def rules_in(self, message: str) -> list[str]:
        return list(dict.fromkeys(re.findall(self.rule, message, re.M))) if self.rule else []

    def is_fault(self, message: str) -> bool:
        return _starts_with(self.faults, message)

    def is_reply(self, message: str) -> bool:
        return _starts_with(self.replies, message)
