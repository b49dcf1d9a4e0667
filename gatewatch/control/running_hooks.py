"""Tells which of a client's children are its hooks."""

import os
from contextlib import suppress
from functools import lru_cache

import psutil

from gatewatch.control import offers
from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.process import Child
from gatewatch.model.session import HookProcess, Session
from gatewatch.model.setup import HookDef
from gatewatch.system.processes import UNREADABLE
from gatewatch.system.shell_words import words_of


@lru_cache(maxsize=1024)
def _endings(command: str, resolved: str) -> tuple[str, ...]:
    return tuple(f" {mask(line)}" for line in {command, resolved, " ".join(words_of(resolved))} if line)


def runs_hook(masked_line: str, hook: HookDef) -> bool:
    """A hook runs as `sh -c COMMAND`, unless the shell has replaced itself with that command."""
    return f" {masked_line}".endswith(_endings(hook.command, hook.resolved))


def works_in(child: Child, project: str) -> bool:
    with suppress(*UNREADABLE):
        return os.path.realpath(psutil.Process(child.pid).cwd()) == os.path.realpath(project)
    return False


def _children(session: Session) -> dict[int, Child]:
    return {child.pid: child for child in session.process.children} if session.process else {}


def hook_behind(session: Session, child: Child) -> HookDef | None:
    logged = (gate.definition for gate in session.gates for run in gate.running if run.pid == child.pid)
    return next(logged, None) or next((hook for hook in session.setup.hooks if runs_hook(child.command, hook)), None)


def why_not_kill(session: Session, child: Child) -> str:
    """The client takes a killed hook for a pass, and a hook may end likewise when a child of it is killed."""
    children, lineage = _children(session), [child]
    while parent := children.pop(lineage[-1].parent, None):
        lineage.append(parent)
    if hooks := [hook for each in lineage if (hook := hook_behind(session, each))]:
        return max(offers.managed(session, hook) for hook in hooks)
    reasons = (
        offers.untraced(session, gate)
        for gate in session.gates
        for each in lineage
        if runs_hook(each.command, HookDef(gate.event, gate.hook or "", gate.hook or "", "", "managed"))
        or each.pid in {run.pid for run in gate.running}
    )
    return max(reasons, default="")


def hook_processes(session: Session) -> list[HookProcess]:
    """Those that a hook log shows, and else children that run a configured hook."""
    children = _children(session)
    found = {run.pid: (gate.label, run.since) for gate in session.gates for run in gate.running if run.pid}
    if session.process and not found:
        hooks = {pid: hook for pid, child in children.items() if (hook := hook_behind(session, child))}
        found = {
            pid: (hook_label(mask(hook.command)), children[pid].started)
            for pid, hook in hooks.items()
            if children[pid].parent not in hooks
            if not session.process.shared or works_in(children[pid], session.project)
        }
    return [
        HookProcess(pid, label, since, why_not_kill(session, children.get(pid, Child(pid, 0, since, ""))))
        for pid, (label, since) in found.items()
    ]
