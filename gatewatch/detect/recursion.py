"""The finding `hook-recursion`: clients are being started by one another's hooks."""

from collections import Counter
from typing import Literal, NamedTuple

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.detect.gate_names import label_of
from gatewatch.detect.running_hooks import gate_of
from gatewatch.detect.ways_out import Advice, kill_hook_command
from gatewatch.hook_events import holds
from gatewatch.model.finding import KIND_RANK, Finding
from gatewatch.model.session import Session, short_id
from gatewatch.model.setup import HookDef

_LINKS = 3
_MOST_SHOWN = 5
_GROUNDS = {
    "ancestry": "it runs under that hook",
    "environment": "its environment says so",
    "prompt": "its prompt is in that hook's text",
}


class Link(NamedTuple):
    """A hook started a session's client."""

    child: str
    parent: str
    """The session whose hook it was; empty if that is not known."""
    hook: HookDef
    grounds: Literal["ancestry", "environment", "prompt"]
    through: frozenset[int] = frozenset()
    """The processes between the two clients."""
    repeats: bool = False
    """The hook's text has a loop, so one run of it may start several clients in a row."""


def is_recursion(chain: list[Link]) -> bool:
    """`chain` begins with the newest. A hook may well start one helper, and another hook of that helper a second."""
    seen = sum(link.grounds != "prompt" for link in chain)
    if not seen:
        return len(chain) >= _LINKS and not any(link.repeats for link in chain)
    return seen >= _LINKS or len({_name(link) for link in chain}) < len(chain)


def culprit(chain: list[Link]) -> HookDef:
    name = Counter(map(_name, chain)).most_common(1)[0][0]
    return next(link.hook for link in chain if _name(link) == name)


def topmost_attached(chain: list[Link], sessions: dict[str, Session]) -> Link | None:
    """The link whose hook has the newest client among its descendants, and so all between them."""
    found = None
    for link in chain:
        if link.grounds != "ancestry" or not (link.parent in sessions and sessions[link.parent].alive):
            break
        found = link
    return found


def with_recursion(
    holder: Session, chain: list[Link], sessions: dict[str, Session], since: float, config: Config
) -> Session:
    """A copy of the session that shows the chain."""
    gates, hook = list(holder.gates), culprit(chain)
    gate = gate_of(hook, gates, config)
    finding = Finding.of(
        "hook-recursion",
        f"The {gate.event} hook {gate.label} starts clients whose hooks start more: {len(chain)} so far.",
        "A client that a hook starts loads the same hooks. Each one spends tokens, and the client sets no limit.",
        since=since,
    )
    finding.subject, finding.gates, finding.count = gate.label, [gate.key], len(chain)
    finding.tokens = sum(sessions[link.child].tokens for link in chain if link.child in sessions)
    finding.evidence = [_describe(link) for link in chain[:_MOST_SHOWN]]
    finding.action, finding.command = _advise(holder, hook, chain, sessions)
    findings = sorted([*holder.findings, finding], key=lambda each: KIND_RANK[each.kind])
    return replace(holder, gates=gates, findings=findings)


def _name(link: Link) -> tuple[str, str]:
    return link.hook.event, link.hook.command


def _describe(link: Link) -> str:
    whose = f" of {short_id(link.parent)}" if link.parent else ""
    hook = f"{link.hook.event} hook {label_of(link.hook, ())}"
    return f"{short_id(link.child)} was started by the {hook}{whose}: {_GROUNDS[link.grounds]}"


def _advise(holder: Session, hook: HookDef, chain: list[Link], sessions: dict[str, Session]) -> Advice:
    if holder.setup.is_managed(hook):
        return "This hook is managed policy, which is never killed. Ask whoever sets that policy to mend it.", ""
    guard = "set a variable for the client that it starts, and exit at once when that is set"
    top = topmost_attached(chain, sessions)
    if top and (first := sessions[top.parent]).can("kill-hook"):
        for running in first.hook_processes:
            if running.pid in top.through and not running.why_not_kill:
                action = f"Kill the first hook, which ends every client under it. Then make the hook {guard}."
                return action, kill_hook_command(first, running.pid)
    action = f"Take the hook out of {hook.source}, or make it {guard}. The chain ends with the next client."
    newest = sessions[chain[0].child]
    # A client that is ended runs its last hooks, but not those of a stop.
    if holds(hook.event) == "stop" and newest.can("kill"):
        return f"{action} Killing the newest client before it stops ends it too.", newest.command("kill")
    return action, ""
