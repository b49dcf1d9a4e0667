"""Lists the hooks that a client runs now, and which of them may be killed."""

import os
from contextlib import suppress

import psutil

from gatewatch.collectors.own_hooks import is_answer_process
from gatewatch.control import offers
from gatewatch.detect.gate_names import session_label
from gatewatch.detect.running_hooks import hook_roots, lineage
from gatewatch.detect.running_hooks import runs_hook as runs_hook
from gatewatch.model.gate import HookProcess
from gatewatch.model.process import Child
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.processes import UNREADABLE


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
    line = lineage(session.process, child) if session.process else [child]
    if any(is_answer_process(each.command) for each in line):
        return f"pid {child.pid} is gatewatch's own answer hook, which holds nothing up and ends by itself"
    hooks = [hook for each in line if (hook := hook_behind(session, each))]
    # Of two hooks with one command, either may be the one that runs.
    hooks += [hook for each in line for hook in session.setup.hooks if runs_hook(each.command, hook)]
    if hooks:
        return max(offers.managed(session, hook) for hook in hooks)
    reasons = (
        offers.untraced(session, gate)
        for gate in session.gates
        for each in line
        if runs_hook(each.command, HookDef(gate.event, gate.hook or "", gate.hook or "", "", "managed"))
        or each.pid in {run.pid for run in gate.running}
    )
    return max(reasons, default="")


def hook_processes(session: Session) -> list[HookProcess]:
    """Those that a hook log shows, and other children that run a configured hook."""
    children = _children(session)
    found = {run.pid: (gate.label, run.since) for gate in session.gates for run in gate.running if run.pid}
    if process := session.process:
        logged = {above.pid for pid in found.keys() & children.keys() for above in lineage(process, children[pid])}
        project = os.path.realpath(session.project) if process.shared and not process.elsewhere else session.project
        for child, hooks in hook_roots(process, session.setup.hooks, project):
            if child.pid not in logged and found.keys().isdisjoint(above.pid for above in lineage(process, child)):
                found[child.pid] = (session_label(session, hooks[0]), child.started)
    return [
        HookProcess(pid, label, since, why_not_kill(session, children.get(pid, Child(pid, 0, since, ""))))
        for pid, (label, since) in found.items()
    ]
