"""Signals a client or one of its hooks. A pid's start time is checked before every signal."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from gatewatch.agents.claude.shim.running_calls import runs_hook
from gatewatch.control.grants.bypass import refuse_managed, refuse_untraced
from gatewatch.control.lookup import live_session
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.terminal import client_status, join_line, pane_of
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.process import Child, Process
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.liveness import running, start_time
from gatewatch.system.processes import PATIENCE, UNREADABLE, command_line, end, program_path, send
from gatewatch.system.tmux import Pane
from gatewatch.text import one_line


def _checked(known: Process | Child) -> psutil.Process:
    if process := running(known.pid, known.started):
        return process
    raise GatewatchError(f"pid {known.pid} is no longer the process that was meant, so no signal was sent")


def _end(processes: Sequence[psutil.Process], what: str) -> Outcome:
    if end(processes):
        return Outcome(f"{what} has ended.")
    return Outcome(f"{what} survived SIGKILL; it may be waiting for a disk.", result="no effect")


def _process_of(session: Session) -> Process:
    if session.process is None:
        raise GatewatchError(f"the process of {session.title} is not known")
    return session.process


def _own_process(session: Session) -> Process:
    process = _process_of(session)
    if process.shared:
        raise GatewatchError(
            f"{session.title} runs in a daemon (pid {process.pid}) that serves other sessions too, so it gets no "
            "signal. What works: Esc in the session's own terminal, or `kill --hook` for a hung hook"
        )
    return process


def _press_escape(session: Session, pane: Pane) -> Outcome:
    before, deadline = client_status(session), time.monotonic() + PATIENCE
    if before[0] == "idle":
        raise GatewatchError(f"{session.title} has gone idle meanwhile, so no key was sent")
    pane.press("Escape")
    while before[0] and time.monotonic() < deadline:
        time.sleep(0.1)
        if client_status(session)[0] not in ("busy", "waiting"):
            return Outcome(f"Pressed Esc in {session.title}, and its turn has ended.")
    return Outcome(f"Pressed Esc in {session.title}, but its turn is not seen to end; `attach`.", result="pending")


def plan_interrupt(context: Context, session_id: str) -> Plan:
    session = live_session(context.snapshot, session_id)
    process = _own_process(session)
    if session.state == "idle":
        raise GatewatchError(f"{session.title} is idle, so there is nothing to interrupt; `kill` ends the client")
    pane = None if process.headless else pane_of(session)
    if process.stop_command and pane is None:
        raise GatewatchError(
            f"{session.title} runs in the background. What works: Esc after `{join_line(process)}`, or `kill`"
        )
    if not process.headless and pane is None:
        raise GatewatchError(
            f"{session.title} is interactive and in no known tmux pane, and SIGINT would end the client, not the "
            f"turn. What works: Esc in its own terminal (pid {process.pid}), or `kill`"
        )

    def apply(_: Context) -> Outcome:
        client = _checked(process)
        if pane:
            return _press_escape(session, pane)
        if send([client], signal.SIGINT):
            return Outcome(f"{session.title} was interrupted and has exited.")
        return Outcome(f"{session.title} got SIGINT and still runs; `kill` ends it.", result="pending")

    change = f"Press Esc in tmux pane {process.tmux}" if pane else f"Send SIGINT to pid {process.pid}"
    warnings = [] if pane else ["The client may exit, with status 0 although its work is unfinished."]
    title, target = f"Interrupt {session.title}", f"pid {process.pid}"
    return Plan("interrupt", title, [change], [session.label], apply, warnings, [session.id], target)


def _hook_behind(session: Session, child: Child) -> HookDef | None:
    return next((hook for hook in session.setup.hooks if runs_hook(child.command, hook)), None)


def _works_in(child: Child, project: str) -> bool:
    with suppress(*UNREADABLE):
        return os.path.realpath(psutil.Process(child.pid).cwd()) == os.path.realpath(project)
    return False


def running_hooks(session: Session) -> dict[int, HookDef | None]:
    """By pid: those that the shim's log shows, and else children that run a configured hook."""
    process = _process_of(session)
    if logged := {run.pid: gate.definition for gate in session.gates for run in gate.running if run.pid}:
        return logged
    children = {child.pid: child for child in process.children}
    found = {pid: hook for pid, child in children.items() if (hook := _hook_behind(session, child))}
    return {
        pid: hook
        for pid, hook in found.items()
        if children[pid].parent not in found and (not process.shared or _works_in(children[pid], session.project))
    }


def find_hung_hook(session: Session) -> int:
    found, children = running_hooks(session), _process_of(session).children
    if len(found) == 1:
        return next(iter(found))
    candidates = [child for child in children if child.pid in found or not found]
    listed = "".join(f"\n  {child.pid}  {one_line(child.command, 120)}" for child in candidates[:20])
    problem = f"{len(found)} hooks of {session.title} are running" if found else f"no hook of {session.title} is seen"
    raise GatewatchError(f"{problem}; name a process with --pid:{listed}" if listed else f"{problem} to be running")


def _refuse_if_unclear_whose(context: Context, session: Session, child: Child) -> None:
    """A shared daemon's child is told to be one session's by its working folder alone."""
    daemon = _process_of(session)
    owners = [
        other
        for other in context.snapshot.sessions
        if other.process and other.process.pid == daemon.pid and other.state != "idle"
        if _works_in(child, other.project)
    ]
    if daemon.shared and [other.id for other in owners] != [session.id]:
        fits = ", ".join(each.label for each in owners) or "no working session"
        raise GatewatchError(f"pid {child.pid} runs under a shared daemon and fits {fits}, so it gets no signal")


def _refuse_if_policy(session: Session, child: Child, hook: HookDef | None) -> None:
    """The client takes a killed hook for a pass, and a hook may end likewise when a child of it is killed."""
    children = {each.pid: each for each in _process_of(session).children}
    lineage, logged = [child], running_hooks(session)
    while parent := children.pop(lineage[-1].parent, None):
        lineage.append(parent)
    hooks = [hook, *(logged.get(each.pid) or _hook_behind(session, each) for each in lineage[1:])]
    for each in hooks:
        refuse_managed(session, each)
    for gate in () if any(hooks) else session.gates:
        named = HookDef(gate.event, gate.hook or "", gate.hook or "", "", "managed")
        if any(runs_hook(each.command, named) or each.pid in {run.pid for run in gate.running} for each in lineage):
            refuse_untraced(session, gate)


def _plan_kill_hook(context: Context, session: Session, pid: int) -> Plan:
    client, logged = _checked(_process_of(session)), {run.pid for gate in session.gates for run in gate.running}
    target = next((child for child in client.children(recursive=True) if child.pid == pid), None)
    try:
        if target is None:
            raise psutil.NoSuchProcess(pid)
        child = Child(pid, target.ppid(), start_time(target), mask(" ".join(command_line(target))))
    except psutil.Error:
        raise GatewatchError(f"pid {pid} is not a running child of {session.title}") from None
    hook = running_hooks(session).get(pid) or _hook_behind(session, child)
    if not hook and not child.command:  # It might be a managed hook.
        raise GatewatchError(f"the command line of pid {pid} cannot be read, so it gets no signal; try again")
    _refuse_if_policy(session, child, hook)
    _refuse_if_unclear_whose(context, session, child)
    name = one_line(mask(hook.command) if hook else child.command, 100)

    def apply(_: Context) -> Outcome:
        root = _checked(child)
        with suppress(psutil.NoSuchProcess):
            return _end([root, *root.children(recursive=True)], f"{name} (pid {pid})")
        return Outcome(f"{name} (pid {pid}) had ended already.")

    warnings = ["The client takes a killed hook for a failed one, and goes on: this one call or stop is not checked."]
    if not hook and pid not in logged:
        warnings.append("This process is not known to be a hook.")
    change = f"End {name} (pid {pid}) and its children with SIGTERM, then SIGKILL"
    title = f"Kill a hook of {session.title}"
    return Plan("kill", title, [change], [session.label], apply, warnings, [session.id], f"hook {name}")


def _stop_by_command(session: Session, process: Process) -> Outcome:
    """The client's own program is used, since the one on the PATH may be another."""
    own = program_path(_checked(process))
    program = own if os.path.basename(own) not in ("", "node", "bun") else process.stop_command[0]
    command, env = [program, *process.stop_command[1:]], os.environ | {"CLAUDE_CONFIG_DIR": session.config_dir}
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired:
        raise GatewatchError(f"`{shlex.join(process.stop_command)}` did not finish in 30 s") from None
    if done.returncode:
        raise GatewatchError(f"`{shlex.join(process.stop_command)}` failed: {done.stderr.decode(errors='replace')}")
    return Outcome(f"{session.title} was stopped.")


def plan_kill(context: Context, session_id: str, hook_pid: int | None = None) -> Plan:
    session = live_session(context.snapshot, session_id)
    if hook_pid is not None:
        return _plan_kill_hook(context, session, hook_pid)
    process = _own_process(session)

    def apply(_: Context) -> Outcome:
        if process.stop_command:
            return _stop_by_command(session, process)
        return _end([_checked(process)], f"{session.title} (pid {process.pid})")

    change = f"End pid {process.pid} with SIGTERM, then SIGKILL after {PATIENCE:.0f} s"
    change = f"Run `{shlex.join(process.stop_command)}`" if process.stop_command else change
    warnings = [
        f"Work in progress is lost; `gatewatch resume {session.short_id}` tells how to go on from the transcript."
    ]
    title, target = f"Kill {session.title}", f"pid {process.pid}"
    return Plan("kill", title, [change], [session.label], apply, warnings, [session.id], target)
