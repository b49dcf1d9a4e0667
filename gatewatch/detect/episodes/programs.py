"""What well-known programs do to their operands."""

import posixpath
import re
from itertools import pairwise
from typing import Literal

from gatewatch.text import lazy_pattern

Effect = Literal["write", "remove", "mode", "read", "look", "use", "fetch", "send"]
"""`look` sees a name but no content. `use` is all that is known of any other program."""
Touch = tuple[str, Effect]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


INTERPRETERS = _names("python node ruby perl php deno bun")
SHELLS = _names("sh bash zsh dash ksh fish")
_FILTERS = _names("grep egrep fgrep rg ag sed awk gawk jq yq")
_ON_EVERY_OPERAND: dict[Effect, frozenset[str]] = {
    "write": _names("tee touch mkdir truncate sponge vi vim nano ed ex"),
    "remove": _names("rm rmdir unlink shred trash"),
    "read": _names("cat head tail less more bat nl tac od xxd hexdump strings base64 sort uniq cut diff rev paste"),
    "look": _names("ls stat file wc du tree realpath readlink test [ [[ md5sum sha256sum"),
    "use": _names("source ."),
}
_EFFECTS = {name: effect for effect, names in _ON_EVERY_OPERAND.items() for name in names}
SPEAKERS = _names("echo printf")
INCIDENTAL = _FILTERS | SPEAKERS | _EFFECTS.keys() | _names("cd pwd true false : exit sleep tr set export date")
"""Programs that are seldom the point of a line that also runs another."""
BRANCH_CHANGES = ("git checkout", "git switch")
GIT_LOOKS = frozenset({"git status", "git log", "git diff", "git show", "git rev-parse"})
_NO_FILES = SPEAKERS | _names(
    "npm pnpm yarn pip uv cargo go gem apt apt-get brew docker podman gh systemctl ssh ping dig nc helm tr cd"
)
_GIT_EFFECTS: dict[str, Effect] = {"rm": "remove", "clean": "remove", "restore": "write", "add": "use"}
_VALUE_OPTIONS = {
    "git": _names("-C -c --git-dir --work-tree -o --push-option"),
    "kubectl": _names("-n --namespace --context"),
    "docker": _names("-H --context"),
    "npm": _names("--prefix -w"),
    "make": _names("-C -f -j"),
    "head": _names("-n -c"),
    "tail": _names("-n -c"),
    "truncate": _names("-s"),
    "mkdir": _names("-m"),
    "install": _names("-m -o -g"),
    "touch": _names("-d -t -r"),
    "cut": _names("-d -f -c"),
    "grep": _names("-A -B -C -m"),
    "rg": _names("-A -B -C -m -g -t"),
    "awk": _names("-F -v"),
    "stat": _names("-c"),
    "curl": _names("-o --output -d --data -H --header -X -T -F -u -A -m"),
    "wget": _names("-O --output-document -P -o"),
}
_FILE_NAME = lazy_pattern(r"(?:\.{0,2}|~)/\S*|(?:[\w.@+-]+/)*(?:[\w.@+-]*\.[A-Za-z]\w{0,9}|[A-Z][a-z]+file|)")
_URL = lazy_pattern(r"https?://(?:[^/\s@]*@)?([^\s?#'\"\\]+)")
_BARE_ADDRESS = lazy_pattern(r"((?:(?:[\w-]+\.)+\w+|localhost)(?::\d+)?(?:/[^?#]*)?)(?:[?#].*)?")
_SENDS = lazy_pattern(r"-[XdFT]|--(?:data|form|json|request|upload|post|method)")


def url_in(text: str) -> str:
    """The first web address, without its scheme, credentials and query."""
    found = _URL.search(text)
    return found[1].rstrip("/") if found else ""


def operands(program: str, arguments: list[str]) -> list[str]:
    found, takes_value = [], _VALUE_OPTIONS.get(program, ())
    words = iter(arguments)
    for word in words:
        if word in takes_value:
            next(words, None)
        elif word and not word.startswith("-"):
            found.append(word)
    return found


def git_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Git's own options, and its subcommand with what follows."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _VALUE_OPTIONS["git"] else 1
    return arguments[:at], arguments[at:]


def touched_files(program: str, arguments: list[str]) -> list[Touch]:
    names = operands(program, arguments)
    if program in _EFFECTS:
        return [(name, _EFFECTS[program]) for name in names if name not in ("]", "]]")]
    if program in _FILTERS or program == "perl":
        return _filtered(program, names, arguments)
    if program in ("cp", "mv", "ln", "install", "rsync") and len(names) > 1:
        return _copied(names[:-1], names[-1], "remove" if program == "mv" else "read")
    if program in ("chmod", "chown", "chgrp", "chattr"):
        # In `chmod -x a b` the mode reads as an option.
        dashed = any(re.fullmatch(r"-[rwx]+", word) for word in arguments)
        return [(name, "mode") for name in (names if dashed else names[1:] or names)]
    if program == "dd":
        return [(name[3:], "write" if name[0] == "o" else "read") for name in names if name[:3] in ("if=", "of=")]
    if program == "find":
        return _found(arguments)
    if program == "git":
        return _git_files(names, arguments)
    if program in ("curl", "wget"):
        flags = ("-o", "--output") if program == "curl" else ("-O", "--output-document")
        return [(name, "write") for flag, name in pairwise(arguments) if flag in flags]
    return [] if program in _NO_FILES else [(name, "use") for name in names if looks_like_file(name)]


def touched_address(program: str, arguments: list[str]) -> Touch | None:
    if program not in ("curl", "wget"):
        return None
    bare = (found[1].rstrip("/") for word in operands(program, arguments) if (found := _BARE_ADDRESS.fullmatch(word)))
    address = url_in(" ".join(arguments)) or next(bare, "")
    return (address, "send" if any(map(_SENDS.match, arguments)) else "fetch") if address else None


def looks_like_file(word: str) -> bool:
    return len(word) < 1000 and bool(_FILE_NAME.fullmatch(word))


def _filtered(program: str, names: list[str], arguments: list[str]) -> list[Touch]:
    """The first operand is a pattern or a script."""
    effect: Effect = "read"
    if program in ("sed", "perl", "yq") and any(re.match(r"-[a-zE]{0,2}i|--in-place", word) for word in arguments):
        effect = "write"
    elif program in ("grep", "rg") and any(re.fullmatch(r"-[a-zA-Z]{0,3}[clq]", word) for word in arguments):
        effect = "look"
    printed_to = re.findall(r'>\s*"([^"]+)"', names[0]) if names and "awk" in program and "print" in names[0] else []
    written: list[Touch] = [(name, "write") for name in printed_to]
    return written + [(name, effect) for name in names[1:]]


def _copied(sources: list[str], goal: str, on_source: Effect) -> list[Touch]:
    into_folder = goal.endswith("/") or goal in (".", "..") or len(sources) > 1
    goals = [posixpath.join(goal, posixpath.basename(name)) for name in sources] if into_folder else [goal]
    written: list[Touch] = [(name, "write") for name in goals]
    return written + [(name, on_source) for name in sources]


def _found(arguments: list[str]) -> list[Touch]:
    if not arguments or arguments[0].startswith("-"):
        return []
    if "-delete" not in arguments and "rm" not in arguments:
        return [(arguments[0], "look")]
    if "-name" in arguments[:-1]:
        return [(posixpath.join(arguments[0], arguments[arguments.index("-name") + 1]), "remove")]
    return [(arguments[0], "remove")]


def _git_files(names: list[str], arguments: list[str]) -> list[Touch]:
    if names[:1] == ["checkout"] and "--" in arguments:
        return [(name, "write") for name in arguments[arguments.index("--") + 1 :]]
    if names[:1] == ["mv"] and names[2:]:
        return _copied(names[1:-1], names[-1], "remove")
    if names[:1] == ["show"]:
        return [(name.partition(":")[2], "read") for name in names[1:] if ":" in name]
    if not names or names[0] not in _GIT_EFFECTS:
        return []
    index_only = "--cached" in arguments or "--staged" in arguments
    return [(name, "use" if index_only else _GIT_EFFECTS[names[0]]) for name in names[1:]]
