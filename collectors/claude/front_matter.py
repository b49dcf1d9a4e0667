"""Reads the hooks in the YAML front matter of a skill, a command or an agent."""

from gatewatch.collectors.records import table_of
from gatewatch.system.files import read_regular
from gatewatch.text import decode_saved, lazy_pattern

_MOST_BYTES = 1 << 18
_FRONT_MATTER = lazy_pattern(r"(?s)\s*---[ \t]*\n(.*?\n)---")
_HOOKS_KEY = lazy_pattern(r"""\bhooks["']?[ \t]*:""")
_WANTED_ENTRY = lazy_pattern(r"""(?m)^["']?(?:name|hooks)["']?[ \t]*:.*\n(?:(?:[ \t#].*)?\n)*""")


def load_front_matter(path: str) -> object:
    """Empty unless it may hold hooks, which few files do."""
    data = read_regular(path, _MOST_BYTES)
    if b"hooks" not in data.replace(b"\0", b""):
        return {}
    found = _FRONT_MATTER.match(decode_saved(data, errors="replace"))  # The client is as lenient.
    return _parse(found[1]) if found and _HOOKS_KEY.search(found[1]) else {}


def _parse(text: str) -> object:
    import yaml  # Slow to import, and rarely needed.

    # The client forgives a description that is no valid YAML, as one with a colon in it.
    wanted = "".join(_WANTED_ENTRY.findall(text))
    for attempt in (text, wanted.replace("\t", "  ")):
        try:
            content = yaml.safe_load(attempt)
        except (yaml.YAMLError, ValueError, RecursionError):
            continue
        return table_of(content)
    raise ValueError("has hooks in front matter that is not valid YAML")
