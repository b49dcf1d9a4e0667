"""What a hook's owner calls it. A name is only shown and searched: `labels.hook_label` tells hooks apart."""

import re
import shlex
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from gatewatch.detect.client_names import CLIENTS, HOOK_HOLDERS
from gatewatch.detect.hook_program import Program, program_of
from gatewatch.masking import MASK, mask
from gatewatch.model.setup import GOAL, SHIM_CHECK, HookDef
from gatewatch.system.shell_words import unwrapped
from gatewatch.text import lazy_pattern, one_line

_LONGEST = 40
_LONGEST_GIST = 24
_GENERIC = lazy_pattern(
    r"(?i)(?:[\W_]|pre|post|on|before|after|tool|user?|stop|subagent|prompt|submit|session|start|end|permission"
    r"|request|compact|failure|event|hooks?|index|main|cli|run(?:ner)?|launch(?:er)?|wrap(?:per)?|dispatch(?:er)?"
    rf"|handler?s?|entry(?:point)?|scripts?|app|{CLIENTS}|code|exec)*+"
)
_GENERIC_FOLDER = lazy_pattern(
    r"(?i)s?bin|dist|build|out|src|lib|libexec|helpers|tools|utils|py|python|js|node|sh|bash|shell|\.?v?env|usr|local"
    r"|opt|tmp|share|plugins?|v?\d[\w.+-]*|[0-9a-f]{7,}|unknown|latest|current"
)
_CLIENTS_FOLDER = lazy_pattern(rf"\.(?:{HOOK_HOLDERS}|agents)[\w-]*")
_HOME = lazy_pattern(r"~|\$\{?HOME\}?|/root|/(?:home|Users)/[^/]+")
_INSTALLED = lazy_pattern(r"(?:node_modules|site-packages)/((?:@[^/]+/)?[^./][^/]*)/(?!.*node_modules)")
_CACHED_PLUGIN = lazy_pattern(r"/plugins/cache/[^/\s]+/([\w.-]+)/")
_TASK_RUNNERS = ("npm", "pnpm", "yarn", "make", "just", "task", "cargo", "mise", "go", "rake")
_URL = lazy_pattern(r"https?://(?:[^/@\s]*@)?([^/?#\s]+)([^?#\s]*)\S*")
_RUN_ID = lazy_pattern(r"[a-z-]+:(\d+):(\S.*)")
_PROSE = lazy_pattern(r"[A-Z][a-z']*[,:]? +[\w'\"$]+[ ,.:…]|[^\x00-\x7f]")
_SAID = (
    lazy_pattern(r"\A\s*#(?!!) *([^\n]+)"),
    lazy_pattern(r"""(?:[Rr]eason|message)\\*["']?\s*:\s*\\*["']([^"\\\n]{6,})"""),
    lazy_pattern(r"""(?:echo|printf)(?: -e)? +\\?["']([^"'{\n][^"\n]{5,200}?)\\?["'] *1?>&2"""),
    lazy_pattern(r"""(?:stderr\.write\(|console\.error\(|print\(|echo(?: -e)? +)f?\\?["']([^"'$\n{]{3,} [^"'\n]+)"""),
)
_FILLER = frozenset(
    "a an the you your are is was be been being to of for in on at by with from and or if that this it its as has have"  # noqa: SIM905
    " had will should must please whether all any i we me my there hook hooks claude error warning blocked block"
    " evaluate evaluating analyze analyse determine decide following context arguments input json".split()
)


class Name(NamedTuple):
    text: str
    detail: str = ""
    """What may tell it from a namesake."""
    generic: bool = False
    """It says nothing without its owner, as `stop.py` does."""


def hook_name(command: str, owner: str = "") -> str:
    """For a hook that is known only by what a client calls it. `owner` is that of a project's own scripts."""
    return name_of(mask(command), owner).text


@lru_cache(maxsize=1024)
def defined_name(hook: HookDef, owner: str = "") -> Name:
    command = mask(shlex.join(hook.argv) or hook.command)
    if hook.form in ("prompt", "agent") and hook.command != GOAL:
        return Name(_gist(hook.form, _status(hook) or command))
    name = name_of(command, "user" if hook.scope == "user" and "CLAUDE_PROJECT_DIR" not in command else owner)
    inline = hook.form == "shell" and (name.text.startswith("inline:") or program_of(command) is None)
    return Name(_gist("inline", _status(hook))) if inline and _status(hook) else name


def checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')) & 0xFFFF:04x}"


def _status(hook: HookDef) -> str:
    """Its `statusMessage`, which is the one alias that is no spelling of its command."""
    return next((mask(alias) for alias in hook.aliases if alias[:8] != hook.command[:8] and _PROSE.match(alias)), "")


@lru_cache(maxsize=4096)
def name_of(command: str, owner: str = "") -> Name:
    """`command` is masked."""
    command = unwrapped(command)[0]  # Claude Code runs a line that was wrapped for another client as it stands.
    if command in (GOAL, SHIM_CHECK):
        return Name(command)
    if url := _URL.fullmatch(command):
        path = [part for part in url[2].split("/") if not _GENERIC.fullmatch(part) and re.fullmatch(r"[a-z_-]+", part)]
        return Name(one_line("/".join([url[1], *path[-1:]]), _LONGEST))
    if run := _RUN_ID.fullmatch(command):
        return Name(one_line(f"{'/'.join(run[2].split('/')[-2:])}#{run[1]}", _LONGEST))
    if _PROSE.match(command) or re.fullmatch(r"[A-Z][a-z]+ [\w.…]+", command):
        return Name(one_line(command) if len(command) <= _LONGEST else _gist("prompt", command))
    program = program_of(command)
    said = next((found[1] for pattern in _SAID if (found := pattern.search(command[:8000]))), "")
    if program is None and not said and 0 < len(command.strip()) <= _LONGEST_GIST:
        return Name(one_line(command))
    # Where a long line speaks for itself, the commands in it are only its tools.
    if program is None or (program.kind == "command" and said and (command.startswith("#") or len(command) > 200)):
        return Name(_gist("inline", said or (program.path if program else ""), command))
    name = _of_program(program, owner)
    if (plugin := _CACHED_PLUGIN.search(command)) and (name.generic or not name.text.startswith(plugin[1])):
        script = name.text.rpartition("/")[2]
        name = Name(plugin[1], script) if name.generic else Name(f"{plugin[1]}/{script}", name.detail)
    return name._replace(text=one_line(name.text, _LONGEST), detail=one_line(name.detail, _LONGEST))


def _of_program(program: Program, owner: str) -> Name:
    folder, _, file = program.path.rpartition("/")
    plain = [word for word in program.arguments if re.fullmatch(r"-{0,2}[A-Za-z][\w:=-]{0,39}", word)]
    leading = next((at for at, word in enumerate(program.arguments) if word not in plain or word[0] == "-"), len(plain))
    words = [word for word in plain[:leading] if not _GENERIC.fullmatch(word)]
    detail = " ".join(words[:2] or plain[:2])
    if program.kind == "package":
        parts = program.path.split(".")
        while len(parts) > 1 and _GENERIC.fullmatch(parts[-1]):
            parts.pop()
        return Name(".".join(parts), detail)
    if installed := _INSTALLED.search(program.path):
        return Name(installed[1], detail or file)
    if not _GENERIC.fullmatch(file.rpartition(".")[0] or file):
        if program.kind == "script":
            return Name(file, detail)
        return Name(" ".join([file, *(plain[:leading] if file in _TASK_RUNNERS else words)[:2]]), " ".join(plain[-2:]))
    if program.kind == "command" and not folder:
        return Name(" ".join([file, *words[:1]]), detail)
    if holder := _folder_owner(folder):
        return Name(f"{holder}/{file}", detail, generic=True)
    if words and "-" in words[0]:  # A launcher is told which hook to run.
        return Name(words[0], " ".join(words[1:2]))
    owner = "user" if _HOME.fullmatch(folder.partition("/.")[0]) else "" if "PLUGIN_ROOT" in folder else owner
    return Name(f"{owner}/{file}" if owner else file, detail, generic=True)


def _folder_owner(folder: str) -> str:
    """The nearest folder that says whose it is. Above a client's own folder there is only the project or the home."""
    while folder and not _HOME.fullmatch(folder):
        folder, _, name = folder.rpartition("/")
        if _CLIENTS_FOLDER.fullmatch(name) or "$" in name:
            break
        if not (_GENERIC.fullmatch(name) or _GENERIC_FOLDER.fullmatch(name)):
            return name.lstrip(".")
    return ""


def _gist(kind: str, text: str, whole: str = "") -> str:
    """`prompt:tests-pass`: its first words that say something, or else a checksum."""
    text = re.sub(r"\$\{?\w+\}?", " ", text[:600].replace(MASK, " "))
    words = [word for word in re.findall(r"[^\W\d_][\w'-]*", text.lower()) if word not in _FILLER]
    gist = words[0][:_LONGEST_GIST] if words else checksum(whole or text)
    for word in words[1:4]:
        if len(gist) + len(word) >= _LONGEST_GIST:
            break
        gist += f"-{word}"
    return f"{kind}:" + re.sub(r"'|-(?:not?|do|does)$", "", gist)
