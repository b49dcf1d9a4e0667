"""What a gate is on any host: `shared_key`, without the folders that differ from one machine to the next."""

import re
from functools import lru_cache

from gatewatch.detect.incidents import masked_command
from gatewatch.model.gate import Gate
from gatewatch.model.places import repository_name
from gatewatch.model.session import Session
from gatewatch.model.setup import SHIM_CHECK
from gatewatch.text import lazy_pattern, normalise

_BEFORE, _AFTER = r"(?<![\w./~-])", r"(?![\w.-])"
_OWN_HOME = lazy_pattern(rf"{_BEFORE}(?:~|\$HOME|\$\{{HOME\}})(?=\"?/)")
_ANY_HOME = lazy_pattern(rf"{_BEFORE}(?:/root|(?:/var)?/home/[\w.@-]+|/Users/[\w.@-]+){_AFTER}")


def portable_key(gate: Gate, session: Session) -> str:
    """A project is known by its repository's name, or else by its folder's."""
    root = (session.repository or session.project).rstrip("/")

    def portable(text: str, project: str = root) -> str:
        return _without_folders(session.shared(text), project, session.config_dir, session.agent)

    if hook := gate.definition:
        if hook.plugin:
            return f"{gate.event} plugin {hook.plugin} {portable(hook.command, '')}"
        # Such a hook is the same in every project, even in the one that holds its script.
        project = "" if hook.scope in ("user", "managed") and hook.resolved == hook.command else root
        source = "managed" if hook.scope == "managed" else portable(hook.source, project)
        return f"{gate.event} {repository_name(project)}:{source} {portable(hook.resolved, project)}"
    if gate.hook == SHIM_CHECK:
        return f"{gate.event} {SHIM_CHECK}"
    name = gate.hook or f"? {normalise(gate.message or gate.crash_message)}"
    return f"{gate.event} {repository_name(root)}:{portable(session.project)} {portable(name)}"


@lru_cache(maxsize=8192)
def _without_folders(text: str, project: str, config: str, agent: str) -> str:
    # A session does not carry its home, but a client's hidden folder lies in it.
    parent, _, name = config.rstrip("/").rpartition("/")
    home = parent if name.startswith(".") else ""
    text = _OWN_HOME.sub(lambda _: home or "~", text)
    marks = {home: "~", config.rstrip("/"): f"<{agent}>", project: "<project>"}
    for folder in sorted(filter(None, marks), key=len, reverse=True):
        if folder in text:
            text = marks[folder].join(re.split(f"{_BEFORE}{re.escape(folder)}{_AFTER}", text))
    return masked_command(_ANY_HOME.sub("~", text))
