"""Why the program that a hook runs cannot be started. Nothing is run to find out."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatewatch.collectors.hook_text import expand
from gatewatch.control.hook_scripts import script_of
from gatewatch.masking import mask
from gatewatch.model.checks import Level
from gatewatch.model.setup import HookDef
from gatewatch.system.files import read_regular
from gatewatch.system.shell_words import is_interpreter, is_wrapper, split_commands

Problem = tuple[Level, str]

_OF_THE_SHELL = re.compile(
    r"alias|builtin|case|cd|command|declare|echo|eval|exit|export|false|for|function|hash|if|let|local|mapfile|popd|"
    r"printf|pushd|pwd|read|readarray|readonly|return|set|shift|shopt|source|test|time|trap|true|type|typeset|ulimit|"
    r"umask|unset|until|wait|which|while"
)
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.+-]*")


def program_problems(hook: HookDef, project: str, home: Path, search_path: str | None) -> Iterator[Problem]:
    """A script that is missing or not executable is left to `script_problems`."""
    if hook.plugin_root and not os.path.isdir(hook.plugin_root):
        yield "error", f"its folder {hook.plugin_root} is gone; restart the session"
    elif project and not os.path.isdir(project):
        return  # It may be in a container, which has programs of its own.
    elif hook.form == "exec" and hook.argv:
        yield from _without_a_shell(hook, project, search_path)
    elif hook.form == "shell" and (program := _program(hook.command)):
        yield from _quoting(hook, project, home)
        path = expand(program, hook, project, str(home))
        if "/" not in path:
            # `name() {` defines a function.
            if not (_OF_THE_SHELL.fullmatch(path) or re.match(r"\s*\w+\s*\(\)", hook.command)):
                yield from _on_the_path(path, search_path)
        elif not re.search(r"[$`*]", path) and (project or os.path.isabs(path)):
            path = os.path.normpath(os.path.join(hook.runs_in(project), path))
            if is_interpreter(os.path.basename(path)) and not os.path.exists(path):
                yield "error", f"its interpreter {path} is missing"
            yield from _of_the_file(path, search_path)


def _program(command: str) -> str:
    """That of the first command. Empty where the line changes the PATH, or begins with an assignment alone."""
    commands = split_commands(command)
    if not commands or "PATH=" in command or re.match(r"\s*\w+=\S*[(`]", command):
        return ""
    words = (word for word in commands[0].words if not (re.match(r"\w+=", word) or is_wrapper(os.path.basename(word))))
    return next(words, "")


def _without_a_shell(hook: HookDef, project: str, search_path: str | None) -> Iterator[Problem]:
    """The client fills in `${NAME}` for its own folders, and nothing else."""
    written = hook.argv[0]
    program = written.replace("${CLAUDE_PROJECT_DIR}", project or "${}").replace(
        "${CLAUDE_PLUGIN_ROOT}", hook.plugin_root
    )
    if "${" in program or os.path.exists(os.path.join(project, program)):
        yield from _of_the_file(os.path.join(project, program), search_path)
    elif re.search(r"^~|\$", program) or (" " in program and "/" not in program.partition(" ")[0]):
        yield "error", f"with `args` no shell reads its command, so {mask(written)} is taken for a program's name"
    elif "/" not in program:
        yield from _on_the_path(program, search_path)


def _quoting(hook: HookDef, project: str, home: Path) -> Iterator[Problem]:
    if not (project and os.path.exists(script := script_of(hook, project, home))):
        return
    if re.match(r"\s*(?:\w+\s+)?'\$CLAUDE_PROJECT_DIR/", hook.command):
        yield "error", "the shell does not fill in a variable between single quotes; use double quotes"
    elif " " in project + hook.plugin_root and "CLAUDE_" in hook.command:
        words = (expand(word, hook, project, str(home)) for word in split_commands(hook.resolved)[0].words)
        if script not in {os.path.realpath(os.path.join(project, word)) for word in words}:
            yield "error", f"the shell splits {script} at its space; put the variable in double quotes"


def _on_the_path(name: str, search_path: str | None) -> Iterator[Problem]:
    if _PLAIN_NAME.fullmatch(name) and not shutil.which(name, path=search_path):
        # A client that is started elsewhere may have another PATH.
        yield "warning", f"{mask(name)} is not on the PATH"


def _of_the_file(path: str, search_path: str | None) -> Iterator[Problem]:
    line = ""
    with suppress(OSError, ValueError):
        line = os.fsdecode(read_regular(path, 256).partition(b"\n")[0])
    if os.path.isdir(path):
        yield "error", f"{path} is a folder"
    if not (line.startswith("#!") and (words := line[2:].split())):
        return
    if line.endswith("\r"):
        yield "error", f"{path} has Windows line endings, which break its #! line; save it with LF"
    elif os.path.isabs(words[0]) and not os.access(words[0], os.X_OK):
        yield "error", f"{path} needs the interpreter {words[0]}, which is missing"
    elif os.path.basename(words[0]) == "env" and words[1:]:
        if words[2:] and not words[1].startswith("-") and sys.platform == "linux":
            yield "error", f"Linux takes `{' '.join(words[1:])}` in the #! line of {path} for one name; use `env -S`"
        else:
            yield from _on_the_path(words[2] if words[1] == "-S" and words[2:] else words[1], search_path)
