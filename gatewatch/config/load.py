"""Reads the config file, and explains what is wrong with it."""

import math
import re
from pathlib import Path
from typing import Any

import msgspec

from gatewatch.config import Config
from gatewatch.config.types import Duration
from gatewatch.errors import ConfigError
from gatewatch.text import decode_saved
from gatewatch.times import parse_duration

_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list in [ ], or blocks that each start [[name]]",
    "object": "a table that starts [name]",
}
_WORD_BY_WORD = 'a list with each word in quotes, such as ["docker", "exec", "{}", "shop"]'
_LIST_FORMS = {
    "host": "[[host]], with two brackets, above each host",
    "host.command": _WORD_BY_WORD.format("-i"),
    "host.terminal": _WORD_BY_WORD.format("-it"),
}


def load_config(path: Path) -> Config:
    """A missing file gives the defaults."""
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return Config()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read ({error.strerror}); check that it is a readable file") from None
    try:
        return parse_config(decode_saved(data), str(path))
    except UnicodeError as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_config(text: str, source: str = "config") -> Config:
    import tomllib  # Costs 5 ms, and most runs have no config.

    try:
        return msgspec.convert(tomllib.loads(text), Config, dec_hook=_duration)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{source}: {_explain_syntax(str(error), text)}") from None
    except RecursionError:
        raise ConfigError(f"{source}: not valid TOML: its brackets are nested too deeply") from None
    except msgspec.ValidationError as error:
        raise ConfigError(f"{source}: {_explain(str(error))}") from None


def _duration(kind: type, value: object) -> Duration:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return Duration(value)
    return Duration(parse_duration(str(value)))


def _explain_syntax(problem: str, text: str) -> str:
    place = re.search(r"at line (\d+)", problem)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    # Only the key is quoted, since a value may be a secret.
    key = f" at `{line.partition('=')[0].strip()}`" if "=" in line else ""
    if re.search("[“”‘’]", line):
        fix = 'replace the curly quotes with straight ones (")'
    elif re.search("[\u00a0\u200b\u202f\u3000]", line):
        fix = "replace the non-breaking or invisible space with a plain one"
    elif "\\" in line:
        fix = "put text that holds a backslash in single quotes"
    else:
        fix = 'write each setting once, as key = "text", key = 3 or key = true'
    return f"not valid TOML{key}: {problem}; {fix}"


def _explain(error: str) -> str:
    problem, _, place = error.partition(" - at `$")
    key = place.strip(".`").replace("[...]", "")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.S):
        from difflib import get_close_matches

        known = [field.encode_name for field in _type_at(key).fields]
        close = get_close_matches(unknown[1].lower(), known, n=1)
        fix = f"did you mean `{close[0]}`?" if close else f"remove it, or use one of {', '.join(known)}"
        return f"`{key}{'.' if key else ''}{unknown[1]}`: unknown key; {fix}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f"`{key}.{missing[1]}` is missing; add it"
    if problem.startswith("Invalid enum value"):
        allowed = ", ".join(f'"{value}"' for value in getattr(_type_at(key), "values", ()))
        return f"`{key}`: {problem.removeprefix('Invalid enum value ')} is not known; use one of {allowed}"
    if wrong := re.fullmatch(r"Expected `(\w+)[^`]*`(.*?)(?:, got `\w+`)?", problem):
        if wrong[1] == "array" and (form := _LIST_FORMS.get(re.sub(r"\[\d+\]", "", key))):
            return f"`{key}`: wrong value; write {form}"
        bound = wrong[2].replace(" of length >= 1", ", not empty").replace(">=", "of at least")
        return f"`{key}`: wrong value; write {_TYPE_WORDS.get(wrong[1], wrong[1])}{bound}"
    return f"`{key}`: {problem}" if key else problem


def _type_at(key: str) -> Any:
    from msgspec import inspect

    found: Any = inspect.type_info(Config)
    for name in re.findall(r"[A-Za-z_]\w*", key):
        found = next(field.type for field in found.fields if field.encode_name == name)
        found = getattr(found, "item_type", found)
        found = next(iter(getattr(found, "types", ())), found)
    return found
