"""`[keys]`: every binding of the dashboard, and the check of a user's changes to them."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Binding(NamedTuple):
    keys: str
    place: str
    """Where it works. Bindings of different views may share a key."""
    help: str
    acts: bool = False
    """Read-only mode leaves it out of the help."""


EVERYWHERE = "everywhere"
SESSIONS = "sessions and gates"

BINDINGS = {
    "down": Binding("j,down", EVERYWHERE, "Move down"),
    "up": Binding("k,up", EVERYWHERE, "Move up"),
    "top": Binding("g,home", EVERYWHERE, "Go to the top"),
    "bottom": Binding("G,end", EVERYWHERE, "Go to the bottom"),
    "page-down": Binding("pagedown,ctrl+f", EVERYWHERE, "Move down a page"),
    "page-up": Binding("pageup,ctrl+b", EVERYWHERE, "Move up a page"),
    "next-pane": Binding("tab", EVERYWHERE, "Focus the next pane"),
    "open": Binding("enter", EVERYWHERE, "Open the selected row"),
    "back": Binding("escape", EVERYWHERE, "Go back, or clear the filter"),
    "filter": Binding("/", EVERYWHERE, "Filter the rows"),
    "sort-next": Binding(">", EVERYWHERE, "Sort by the next column"),
    "sort-previous": Binding("<", EVERYWHERE, "Sort by the previous column"),
    "sort-reverse": Binding("I", EVERYWHERE, "Invert the order"),
    "view-sessions": Binding("1", EVERYWHERE, "Show Sessions"),
    "view-gates": Binding("2", EVERYWHERE, "Show Gates"),
    "view-refusals": Binding("3", EVERYWHERE, "Show Refusals"),
    "view-supervisors": Binding("4", EVERYWHERE, "Show Supervisors"),
    "view-audit": Binding("5", EVERYWHERE, "Show Audit"),
    "view-report": Binding("6", EVERYWHERE, "Show Report"),
    "restart": Binding("R", EVERYWHERE, "Restart a supervisor", acts=True),
    "bypass-incident": Binding("B", EVERYWHERE, "Bypass an incident for all its sessions", acts=True),
    "revoke": Binding("u", EVERYWHERE, "Revoke a grant", acts=True),
    "install": Binding("S", EVERYWHERE, "Install the shim, which names and logs each hook", acts=True),
    "read": Binding("w", EVERYWHERE, "Read the details whole, with nothing folded"),
    "notices": Binding("!", EVERYWHERE, "List messages, incidents, grants, notices and skipped input"),
    "hosts": Binding("H", EVERYWHERE, "List the hosts with their health, and pick the one to show"),
    "theme": Binding("T", EVERYWHERE, "Choose a theme"),
    "palette": Binding("ctrl+p,:", EVERYWHERE, "Open the command palette"),
    "help": Binding("?,f1", EVERYWHERE, "Explain the columns, the keys and the states"),
    "quit": Binding("q,ctrl+c", EVERYWHERE, "Quit"),
    "bypass": Binding("b", SESSIONS, "Bypass the gate, once or for a time", acts=True),
    "end-turn": Binding("e", SESSIONS, "End the turn, with every gate shut", acts=True),
    "note": Binding("n", SESSIONS, "Send the agent a note", acts=True),
    "explain": Binding("N", SESSIONS, "Add an explanation to the gate's refusal", acts=True),
    "resume": Binding("r", SESSIONS, "Resume a session, with your words", acts=True),
    "answer": Binding("A", SESSIONS, "Answer the open prompt", acts=True),
    "test-gate": Binding("t", SESSIONS, "Run the hook on the refused call again", acts=True),
    "edit-hook": Binding("E", SESSIONS, "Open the hook's script in your editor", acts=True),
    "attach": Binding("a", SESSIONS, "Attach to the session's terminal", acts=True),
    "interrupt": Binding("i", SESSIONS, "Interrupt the session", acts=True),
    "kill": Binding("K", SESSIONS, "Kill the client, or a hung hook", acts=True),
    "expect": Binding("L", SESSIONS, "Mark the gate's loop as expected, or not", acts=True),
    "rename": Binding("m", SESSIONS, "Rename the gate", acts=True),
    "set-up": Binding("c", SESSIONS, "Turn a drafted supervisor or a recipe into config", acts=True),
    "snooze": Binding("z", SESSIONS, "Snooze the session's alerts, or end the snooze", acts=True),
    "dismiss": Binding("x", SESSIONS, "Dismiss a finished row, or restore it", acts=True),
    "doctor": Binding("D", SESSIONS, "Check the hooks and the set-up of the session's project"),
    "old-sessions": Binding("o", SESSIONS, "Show or hide old and dismissed sessions"),
    "demo": Binding("d", SESSIONS, "Play the demo, from the empty screen"),
    "refusals-group": Binding("v", "refusals", "Change the grouping"),
    "refusals-period": Binding("p", "refusals", "Change the period"),
    "refusals-narrow": Binding("f", "refusals", "Narrow by project, session, gate, tool or kind"),
    "refusals-copy": Binding("y", "refusals", "Copy the details to the clipboard"),
    "supervisor-disable": Binding("d", "supervisors", "Switch the supervisor off for a time", acts=True),
    "supervisor-enable": Binding("e", "supervisors", "Switch the supervisor on again", acts=True),
    "supervisor-logs": Binding("l", "supervisors", "Show the supervisor's log"),
    "supervisor-resume": Binding("r", "supervisors", "Resume the sessions that gave up", acts=True),
    "supervisor-set-up": Binding("c", "supervisors", "Turn a drafted supervisor or a recipe into config", acts=True),
    "report-period": Binding("p", "report", "Change the period"),
}

# A config that was written before these existed may use their keys, and must still load.
_GIVE_WAY: tuple[str, ...] = (
    "answer",
    "test-gate",
    "edit-hook",
    "expect",
    "rename",
    "set-up",
    "snooze",
    "dismiss",
    "supervisor-set-up",
    "install",
    "read",
    "doctor",
    "hosts",
)

_NAMED = "enter|escape|tab|space|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right|f[1-9]|f1[0-2]"
# Terminals send ctrl+h, i, j and m as backspace, tab and enter.
_KEY = re.compile(rf"[^\s,\x00-\x1f\x7f-\x9f]|comma|ctrl\+[a-gkln-z]|(?:ctrl\+|shift\+)?(?:{_NAMED})")


def _split(keys: str) -> tuple[str, ...]:
    return tuple(key.strip() for key in keys.split(",")) if keys.strip() else ()


def resolve_keys(changes: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The keys of every binding. Raises ValueError for an unknown id, an unknown key or a key used twice."""
    for name, keys in changes.items():
        _check_change(name, keys)
    resolved = {name: _split(changes.get(name, binding.keys)) for name, binding in BINDINGS.items()}
    for name in changes:
        for other, binding in BINDINGS.items():
            places = {BINDINGS[name].place, binding.place}
            shared = set(resolved[name]) & set(resolved[other])
            if other == name or not shared or (len(places) > 1 and EVERYWHERE not in places):
                continue
            if other in _GIVE_WAY and other not in changes:
                resolved[other] = tuple(key for key in resolved[other] if key not in shared)
            else:
                raise ValueError(
                    f"`keys.{name}`: {min(shared)!r} is also the key of `{other}`; "
                    f'choose another, or move `{other}` too ("" leaves it without a key)'
                )
    return resolved


def _check_change(name: str, keys: str) -> None:
    if name not in BINDINGS:
        from difflib import get_close_matches

        close = get_close_matches(name.lower(), BINDINGS, n=1)
        fix = f"did you mean `{close[0]}`?" if close else f"use one of {', '.join(BINDINGS)}"
        raise ValueError(f"`keys.{name}`: unknown binding; {fix}")
    for key in _split(keys):
        if not _KEY.fullmatch(key):
            raise ValueError(
                f"`keys.{name}`: {key!r} is not a key; write one character or a name such as "
                "ctrl+x, f5, space or comma, with commas between several"
            )
