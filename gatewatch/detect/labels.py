"""The script that a hook runs, by which logs, policies and `--gate` know it. `hook_names` has what is shown."""

import re
from functools import lru_cache

from gatewatch.system.shell_words import is_script, unwrapped, words_of
from gatewatch.text import one_line

_LAUNCHERS = frozenset({"sh", "bash", "zsh", "env", "exec", "node", "bun", "npx", "bunx", "uv", "uvx", "run", "deno"})


@lru_cache(maxsize=4096)
def hook_label(command: str) -> str:
    """`review.sh` for `"$CLAUDE_PROJECT_DIR"/.claude/hooks/review.sh --strict`."""
    words = words_of(unwrapped(command)[0][:2000])
    if script := next((word for word in words if is_script(word) and not re.search(r"[\n;|]", word)), None):
        return one_line(script.rpartition("/")[2], 40)
    while len(words) > 1 and (words[0] in _LAUNCHERS or re.match(r"\w+=|-|python[\d.]*$", words[0])):
        del words[0]
    if words and words[0].startswith(("/", ".", "~", "$")) and words[0].count("/") > words[0].startswith("/"):
        words[0] = words[0].rpartition("/")[2]
    return one_line(" ".join(words) or command, 40)
