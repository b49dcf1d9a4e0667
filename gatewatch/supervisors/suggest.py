"""Drafts a `[[supervisor]]` block from a lockout whose reason says that something is unreachable.

The reason is a transcript's text, so it only ever fills in an address of this machine or a variable's name,
each from a narrow alphabet. It never becomes a command.
"""

import re

from gatewatch.config import Config
from gatewatch.model.session import Gate
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Suggestion
from gatewatch.supervisors.affected import gates_of, says_unreachable

_LOOPBACK = r"(?:localhost|127\.\d{1,3}\.\d{1,3}\.\d{1,3}|\[::1\])"
_PORT = r"(?:[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|[1-9]\d{0,3})\b"
_PATH = r"(?:(?<![\w./~$-])|(?<=unix://))~?/(?!/)[\w./@+-]+"
_ADDRESSES = (
    (rf"({_PATH}\.sock(?:et)?)\b", "unix:{}"),
    # Even a URL is probed by TCP alone: a GET of whatever a transcript names could be an action.
    (rf"(?<![\w.-])({_LOOPBACK}:{_PORT})", "tcp:{}"),
    (rf"(?<![\w.-]){_LOOPBACK} port ({_PORT})", "tcp:localhost:{}"),
    (rf"({_PATH}\.pid)\b", "pidfile:{}"),
)
_SWITCH = r"\b(?=[A-Z0-9_]*(?:DISABLE|BYPASS|SKIP|_OFF))([A-Z][A-Z0-9_]{2,60})=(\w{1,16})\b"
_DAEMON = r"\b([A-Za-z][\w.-]{1,40}?)(?: daemon)? (?:is )?(?:unreachable|not running|not reachable|down)\b"
_NOT_NAMES = ("is", "it", "the", "daemon", "server", "service", "socket")


def suggestions(snapshot: Snapshot, config: Config) -> list[Suggestion]:
    found: dict[str, list[tuple[str, Gate]]] = {}
    for session in snapshot.sessions:
        for finding in session.findings:
            if finding.kind != "lockout":
                continue
            covered = {gate.key for supervisor in config.supervisor for gate in gates_of(supervisor, session)}
            for gate in map(session.gate, finding.gates):
                if gate and gate.key not in covered and says_unreachable(gate.message):
                    found.setdefault(_match(gate), []).append((session.id, gate))
    taken = {supervisor.name for supervisor in config.supervisor}
    return [
        Suggestion(pairs[0][1].label, pairs[0][1].message, tuple(dict(pairs)), _block(pairs[0][1], taken))
        for pairs in found.values()
    ]


def _match(gate: Gate) -> str:
    """The script's name, which is the same in every project."""
    words = re.findall(r"[\w.+-]+", gate.hook or "")
    scripts = [word for word in words if re.fullmatch(r"\w[\w.+-]*\.[a-z]{1,4}", word)]
    if scripts:
        return gate.label if gate.label in scripts else scripts[0]
    return gate.label if gate.label in words else max(words, key=len, default="")


def _block(gate: Gate, taken: set[str]) -> str:
    reason, match = gate.message[:2000], _match(gate)
    probe = next((form.format(hit[1]) for pattern, form in _ADDRESSES if (hit := re.search(pattern, reason))), "")
    switch = re.search(_SWITCH, reason, re.ASCII)
    name = _name(reason, match, taken)
    lines = [
        "[[supervisor]]",
        f'name = "{name}"',
        f'match = "{match}"' if match else 'match = "HOOK"  # fill in: a part of the hook\'s command',
        f'probe = "{probe}"' if probe else f'probe = "unix:/path/to/{name}.sock"  # fill in: where it listens',
        '# start = "the command that starts it"',
        f'disable_env = "{switch[0]}"' if switch else '# disable_env = "ITS_OFF_SWITCH"',
    ]
    return "\n".join(lines) + "\n"


def _name(reason: str, match: str, taken: set[str]) -> str:
    spoken = re.search(_DAEMON, reason, re.ASCII)
    usable = spoken and spoken[1].lower() not in _NOT_NAMES and "." not in spoken[1]
    name = spoken[1] if spoken and usable else match.partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9_-]", "", name).lstrip("_-")[:40] or "supervisor"
    while name in taken:
        name += "-2"
    taken.add(name)
    return name
