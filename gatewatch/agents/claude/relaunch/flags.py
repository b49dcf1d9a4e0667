"""Which of a run's flags go to its next start. One that is not listed here might be a limit, so it stops the start."""

from collections.abc import Iterator, Sequence

from gatewatch.errors import GatewatchError
from gatewatch.masking import mask, safe

Flags = list[list[str]]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SWITCHES = _names(
    """-p --print -c --continue --fork-session --dangerously-skip-permissions --allow-dangerously-skip-permissions
    --bare --safe-mode --restricted --strict-mcp-config --disable-slash-commands --verbose --brief --chrome --no-chrome
    --ide --include-hook-events --include-partial-messages --forward-subagent-text --ax-screen-reader
    --exclude-dynamic-system-prompt-sections --allow-account-switch"""
)
_ONE_VALUE = _names(
    """--session-id -n --name --permission-mode --permission-prompts --permission-prompt-tool --settings
    --setting-sources --plugin-dir --agent --agents --model --fallback-model --effort --autocompact --max-turns
    --max-budget-usd --max-thinking-tokens --system-prompt --system-prompt-file --append-system-prompt
    --append-system-prompt-file --system-prompt-snapshot --output-format --input-format --json-schema --debug-file"""
)
_MAYBE_A_VALUE = _names("-r --resume -d --debug --prompt-suggestions")
_MANY_VALUES = _names(
    "--allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools --add-dir --mcp-config --betas"
)
# The mode comes from the transcript, which also knows one that the settings gave.
_DROPPED = _names(
    """-p --print -c --continue -r --resume --fork-session --session-id -n --name --input-format --debug-file
    --permission-mode --dangerously-skip-permissions"""
)
_HEADLESS_ONLY = _names(
    """--max-turns --max-budget-usd --output-format --json-schema --permission-prompts --permission-prompt-tool
    --include-hook-events --include-partial-messages --forward-subagent-text --allow-account-switch --fallback-model
    --prompt-suggestions"""
)
_NAMING_FILES = _names("--settings --plugin-dir --agents --mcp-config --system-prompt-file --append-system-prompt-file")


def _split(arguments: Sequence[str]) -> Iterator[list[str]]:
    """As the client reads them. A word that belongs to no flag is the prompt."""
    rest = list(arguments)
    while rest and (word := rest.pop(0)) != "--":
        name, joined, _ = word.partition("=")
        if not word.startswith("-"):
            continue
        if name not in _SWITCHES | _ONE_VALUE | _MAYBE_A_VALUE | _MANY_VALUES:
            raise GatewatchError(f"gatewatch cannot repeat its flag {safe(name, 40)}")
        flag = [word]
        if (not joined and name in _ONE_VALUE | _MANY_VALUES and rest) or (
            not joined and name in _MAYBE_A_VALUE and rest and not rest[0].startswith("-")
        ):
            flag.append(rest.pop(0))
        while not joined and name in _MANY_VALUES and rest and not rest[0].startswith("-"):
            flag.append(rest.pop(0))
        yield flag


def name_of(flag: list[str]) -> str:
    return flag[0].partition("=")[0]


def values_of(flag: list[str]) -> list[str]:
    return flag[0].split("=", 1)[1:] + flag[1:]


def kept_flags(arguments: Sequence[str]) -> Flags:
    """Raises with the reason, as a clause, if the run cannot be repeated from them."""
    flags = list(_split(arguments))
    if not any(name_of(flag) in ("-p", "--print") for flag in flags):
        raise GatewatchError("it was not started with -p, or its command line cannot be read")
    for flag in flags:
        if (name_of(flag), *values_of(flag)) in (
            ("--input-format", "stream-json"),
            ("--permission-prompt-tool", "stdio"),
        ):
            raise GatewatchError("another program drove it, and may have had gates of its own")
    kept = [flag for flag in flags if name_of(flag) not in _DROPPED]
    if secret := next((flag for flag in kept if mask(" ".join(flag)) != " ".join(flag)), None):
        raise GatewatchError(f"its {name_of(secret)} seems to hold a secret, which gatewatch does not store")
    return kept


def named_files(flags: Flags) -> Iterator[tuple[str, str]]:
    """Each flag with a path that it gives."""
    for flag in flags:
        values = values_of(flag) if name_of(flag) in _NAMING_FILES else []
        yield from ((name_of(flag), value) for value in values if not value.lstrip().startswith("{"))


def for_a_terminal(flags: Flags) -> list[str]:
    return [word for flag in flags if name_of(flag) not in _HEADLESS_ONLY for word in flag]
