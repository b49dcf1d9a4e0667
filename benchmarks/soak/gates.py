"""The two gates that every client meets. Each writes down the session of every block, and gives way once told to."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

SCRIPTS = {"Stop": "review", "PreToolUse": "guard"}
FORBIDDEN = "forbidden"
_SESSION = r"""sed -nE 's/.*"(session_id|sessionId)": *"([^"]*)".*/\2/p'"""


class Gates:
    """Those of one client on one host."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._folder = folder

    def bodies(self, refusal: Callable[[str, str], str]) -> dict[str, str]:
        """The script for each event. `refusal` gives the shell command that refuses an event, with a reason."""
        start = f"input=$(cat); [ -e {self._path('done')} ] && exit 0"
        only_forbidden = f'case "$input" in *{FORBIDDEN}*) ;; *) exit 0;; esac'
        return {
            "Stop": "\n".join((start, self._count("Stop"), refusal("Stop", "Review is missing"))),
            "PreToolUse": "\n".join(
                (start, only_forbidden, self._count("PreToolUse"), refusal("PreToolUse", "Not that"))
            ),
        }

    def give_way(self) -> None:
        (self._folder / "done").touch()

    def blocks(self) -> Iterator[tuple[str, str]]:
        """The session and the event of each."""
        for path in self._folder.glob("*.count"):
            yield from ((session, path.stem) for session in path.read_text().splitlines())

    def _count(self, event: str) -> str:
        # The outer echo writes a line even if no session is found, so that no block goes uncounted.
        return f"""echo "$(printf '%s\\n' "$input" | {_SESSION})" >> {self._path(f"{event}.count")}"""

    def _path(self, name: str) -> str:
        return shlex.quote(str(self._folder / name))
