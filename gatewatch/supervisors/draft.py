"""Drafts a `[[supervisor]]` block from a gate and its refusal.

The reason is a transcript's text, so it only ever fills in an address of this machine or a variable's name,
each from a narrow alphabet. It never becomes a command.
"""

import json
import re
from collections.abc import Sequence

from gatewatch.config.recipes import shipped
from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Suggestion
from gatewatch.system.file_view import is_foreign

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


def _match(gate: Gate) -> str:
    """The script's name, which is the same in every project."""
    words = re.findall(r"[\w.+-]+", gate.hook or "")
    scripts = [word for word in words if re.fullmatch(r"\w[\w.+-]*\.[a-z]{1,4}", word)]
    label = hook_label(gate.hook or "")
    if scripts:
        return label if label in scripts else scripts[0]
    return label if label in words else max(words, key=len, default="")


def _own_match(gates: Sequence[Gate], snapshot: Snapshot) -> str:
    """Where another plugin or folder has a script of that name too, its folders as well."""
    match, hooks = _match(gates[0]), [gate.definition for gate in gates if gate.definition]
    if not (hooks and match):
        return match
    own = {(hook.plugin, _path_in(hook.command, match)) for hook in hooks}
    rivals = [
        other.resolved
        for session in snapshot.sessions
        for other in session.setup.hooks
        if match in other.resolved and (other.plugin, _path_in(other.command, match)) not in own
    ]
    plugin = hooks[0].plugin_versions and f"{hooks[0].plugin_versions}/"
    for choice in (match, plugin, *(_path_in(mask(text), match) for text in (hooks[0].command, hooks[0].resolved))):
        if all(choice in hook.resolved for hook in hooks) and not any(choice in rival for rival in rivals):
            return choice or match
    return match


def _probe(gate: Gate) -> str:
    reason = gate.message[:2000]
    return next((form.format(hit[1]) for pattern, form in _ADDRESSES if (hit := re.search(pattern, reason))), "")


def daemon_key(gate: Gate) -> tuple[str, str]:
    """The same for gates that seem to ask one daemon."""
    return _match(gate), _probe(gate)


def _path_in(command: str, name: str) -> str:
    return found[0] if (found := re.search(rf"[\w./@+-]*{re.escape(name)}", command[:2000])) else ""


def draft_values(gates: Sequence[Gate], snapshot: Snapshot, taken: set[str] | None = None) -> dict[str, str]:
    """Empty where the gate does not tell."""
    gate, reason = gates[0], gates[0].message[:2000]
    spoken = re.search(_SWITCH, reason, re.ASCII)
    switch = spoken[0] if spoken else shipped()[gate.recipe].disable_env if gate.recipe in shipped() else ""
    name = _name(reason, _match(gate), {each.name for each in snapshot.supervisors} if taken is None else taken)
    # The address that a container's gate names is not one of this machine.
    probe = "" if any(is_foreign(each) and gate in each.gates for each in snapshot.sessions) else _probe(gate)
    return {"name": name, "match": _own_match(gates, snapshot), "probe": probe, "disable_env": switch}


def draft(gates: Sequence[Gate], sessions: tuple[str, ...], snapshot: Snapshot, taken: set[str]) -> Suggestion:
    gate = gates[0]
    if gate.recipe in shipped() and shipped()[gate.recipe].daemon:
        block = f'[recipes]\naccept = ["{gate.recipe}"]  # `gatewatch recipes` shows what this probes and runs\n'
        return Suggestion(gate.label, gate.message, sessions, block, recipe=gate.recipe)
    values = draft_values(gates, snapshot, taken)
    name, match, probe, switch = values.values()
    lines = [
        "[[supervisor]]",
        f'name = "{name}"',
        f"match = {json.dumps(match, ensure_ascii=False)}"
        if match
        else 'match = "HOOK"  # fill in: a part of the hook\'s command',
        f'probe = "{probe}"' if probe else f'probe = "unix:/path/to/{name}.sock"  # fill in: where it listens',
        '# start = "the command that starts it"',
        f'disable_env = "{switch}"' if switch else '# disable_env = "ITS_OFF_SWITCH"',
    ]
    return Suggestion(gate.label, gate.message, sessions, "\n".join(lines) + "\n", values)


def _name(reason: str, match: str, taken: set[str]) -> str:
    spoken = re.search(_DAEMON, reason, re.ASCII)
    usable = spoken and spoken[1].lower() not in _NOT_NAMES and "." not in spoken[1]
    name = spoken[1] if spoken and usable else match.partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9_-]", "", name).lstrip("_-")[:40] or "supervisor"
    while name in taken:
        name += "-2"
    taken.add(name)
    return name
