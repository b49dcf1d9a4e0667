"""Fills in a hook's command as Gemini CLI does. It replaces text, with no regard for the shell's quoting."""

import re
from collections.abc import Mapping

_VARIABLE = re.compile(r"\$(?:(\w+)|\{([^}]+?)(?::-([^}]*))?\})", re.ASCII)
_SPECIAL = re.compile(r"""[#!"$&'()*,:;<=>?@\[\\\]^`{|}~]""")


def with_environment(text: str, env: Mapping[str, str], defaults: bool = True) -> str:
    """What loading a settings file does to each string. A variable that is not set and has no default stays."""

    def value(found: re.Match[str]) -> str:
        given, default = env.get(found[1] or found[2]), found[3] if defaults else None
        if given or (given is not None and default is None):
            return given
        return found[0] if default is None else default

    return _VARIABLE.sub(value, text)


def with_extension_paths(text: str, extension: str, project: str) -> str:
    """What loading an extension's hooks does instead."""
    paths = {"extensionPath": extension, "workspacePath": project, "/": "/", "pathSeparator": "/"}
    return re.sub(r"\$\{(.*?)\}", lambda found: paths.get(found[1]) or found[0], text)


def session_variables(project: str, plans: str, session: str) -> dict[str, str]:
    """Those that are known, in the order in which the client replaces them. A hook's environment has them too."""
    values = {
        "GEMINI_PROJECT_DIR": project, "GEMINI_CWD": project, "GEMINI_PLANS_DIR": plans,
        "GEMINI_SESSION_ID": session, "CLAUDE_PROJECT_DIR": project,
    }  # fmt: skip
    return {name: value for name, value in values.items() if value}


def line_for_bash(command: str, variables: Mapping[str, str]) -> str:
    for name, value in variables.items():
        command = command.replace(f"${name}", _quoted(value))
    return command


def _quoted(word: str) -> str:
    """As the `shell-quote` package spells it, which `shlex` does not."""
    if "'" in word:
        if "!" in word:
            return "'" + word.replace("'", "'\"'\"'") + "'"
        return '"' + re.sub(r'["\\$`]', r"\\\g<0>", word) + '"'
    return f"'{word}'" if re.search(r'["\s\\]', word) else _SPECIAL.sub(r"\\\g<0>", word)
