"""Signals a client or one of its hooks. A pid's start time is checked before every signal."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from gatewatch.control.offers import no_process, refuse, uninterruptible
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.control.running_hooks import hook_behind, hook_processes, why_not_kill, works_in
from gatewatch.control.terminal import client_status, pane_of
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.process import Child, Process
from gatewatch.model.session import Session
from gatewatch.system.liveness import running, start_time
from gatewatch.system.namespaces import pids_of
from gatewatch.system.processes import PATIENCE, command_line, end, frozen_tree, program_path, send
from gatewatch.system.tmux import TmuxPane
from gatewatch.text import one_line, plural

_BETWEEN_KEYS = 0.3
"""Two escapes that come at once are read as one key."""


def _checked(known: Process | Child) -> psutil.Process:
    if process := running(known.pid, known.started):
        return process
    raise GatewatchError(f"pid {known.pid} is no longer the process that was meant, so no signal was sent")


def _end(processes: Sequence[psutil.Process], what: str, outright: bool = False) -> Outcome:
    if send(processes, signal.SIGKILL) if outright else end(processes):
        return Outcome(f"{what} has ended.")
    return Outcome(f"{what} survived SIGKILL; it may be waiting for a disk.", result="no effect")


def _press_escape(context: Context, session: Session, pane: TmuxPane) -> Outcome:
    before, deadline = client_status(context, session), time.monotonic() + PATIENCE
    if before[0] == "idle":
        raise GatewatchError(f"{session.title} has gone idle meanwhile, so no key was sent")
    for press in range(_process_of(session).escapes):
        time.sleep(_BETWEEN_KEYS * bool(press))
        pane.press("Escape")
    while before[0] and time.monotonic() < deadline:
        time.sleep(0.1)
        if client_status(context, session)[0] not in ("busy", "waiting"):
            return Outcome(f"Pressed Esc in {session.title}, and its turn has ended.")
    return Outcome(f"Pressed Esc in {session.title}, but its turn is not seen to end; `attach`.", result="pending")


def _process_of(session: Session) -> Process:
    refuse(no_process(session))
    assert session.process
    return session.process


def _doubts(session: Session, process: Process) -> list[str]:
    return [words for words in (process.signal_warning, session.inferred.get("pid")) if words]


def plan_interrupt(context: Context, session: Session) -> Plan:
    process = _process_of(session)
    pane = None if process.headless else pane_of(session)
    refuse(uninterruptible(session, pane is not None))

    def apply(_: Context) -> Outcome:
        client = _checked(process)
        if pane:
            return _press_escape(context, session, pane)
        if send([client], signal.SIGINT):
            return Outcome(f"{session.title} was interrupted and has exited.")
        return Outcome(f"{session.title} got SIGINT and still runs; `kill` ends it.", result="pending")

    change = f"Press Esc in tmux pane {process.tmux}" if pane else f"Send SIGINT to pid {process.pid}"
    warnings = [] if pane else ["The client may exit, with status 0 although its work is unfinished."]
    warnings += _doubts(session, process)
    title, target = f"Interrupt {session.title}", f"pid {process.pid}"
    return Plan("interrupt", title, [change], [session.label], apply, warnings, [session.id], target)


def _only_hook(session: Session) -> int:
    found, children = [hook.pid for hook in hook_processes(session)], _process_of(session).children
    if len(found) == 1:
        return found[0]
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
        if works_in(child, other.project)
    ]
    if daemon.shared and [other.id for other in owners] != [session.id]:
        fits = ", ".join(each.label for each in owners) or "no working session"
        raise GatewatchError(f"pid {child.pid} runs under a shared daemon and fits {fits}, so it gets no signal")


def _clients_under(context: Context, hook: psutil.Process) -> list[Session]:
    with suppress(psutil.Error):
        below = {process.pid for process in (hook, *hook.children(recursive=True))}
        return [each for each in context.snapshot.sessions if each.process and each.process.pid in below]
    return []


def plan_kill_hook(context: Context, session: Session, pid: int | None) -> Plan:
    """A pid may name any child, so it needs no hook to be seen."""
    pid = pid or _only_hook(session)
    client, logged = _checked(_process_of(session)), {run.pid for gate in session.gates for run in gate.running}
    target = next((child for child in client.children(recursive=True) if child.pid == pid), None)
    try:
        if target is None:
            raise psutil.NoSuchProcess(pid)
        child = Child(pid, target.ppid(), start_time(target), mask(" ".join(command_line(target))))
    except psutil.Error:
        raise GatewatchError(f"pid {pid} is not a running child of {session.title}") from None
    hook = hook_behind(session, child)
    if not hook and not child.command:  # It might be a managed hook.
        raise GatewatchError(f"the command line of pid {pid} cannot be read, so it gets no signal; try again")
    refuse(why_not_kill(session, child))
    _refuse_if_unclear_whose(context, session, child)
    name = one_line(mask(hook.command) if hook else child.command, 100)
    clients = _clients_under(context, target)
    # A client that is asked to end runs its last hooks, and those may start the next client.
    outright = any(each.event == "SessionEnd" for client in clients for each in client.setup.hooks)

    def apply(_: Context) -> Outcome:
        with suppress(psutil.NoSuchProcess), frozen_tree(_checked(child)) as tree:
            return _end(tree, f"{name} (pid {pid})", outright)
        return Outcome(f"{name} (pid {pid}) had ended already.")

    warnings = ["The client takes a killed hook for a failed one, and goes on: this one call or stop is not checked."]
    if hook and hook.fails_shut:
        warnings = ["The client takes a killed hook for a failed one, and this hook's failure refuses."]
    if not hook and pid not in logged:
        warnings.append("This process is not known to be a hook.")
    if clients:
        warnings.append(f"This also ends {plural(len(clients), 'client')} that it has started.")
    change = f"End {name} (pid {pid}) and its children with {'SIGKILL' if outright else 'SIGTERM, then SIGKILL'}"
    title = f"Kill a hook of {session.title}"
    return Plan("kill", title, [change], [session.label], apply, warnings, [session.id], f"hook {name}")


def _stop_by_command(session: Session, process: Process, dir_env: str) -> Outcome:
    """The client's own program is used, since the one on the PATH may be another."""
    own = program_path(_checked(process))
    program = own if os.path.basename(own) not in ("", "node", "bun") else process.stop_command[0]
    command, env = [program, *process.stop_command[1:]], os.environ | {dir_env: session.config_dir}
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired:
        raise GatewatchError(f"`{shlex.join(process.stop_command)}` did not finish in 30 s") from None
    if done.returncode:
        raise GatewatchError(f"`{shlex.join(process.stop_command)}` failed: {done.stderr.decode(errors='replace')}")
    return Outcome(f"{session.title} was stopped.")


def plan_kill(session: Session, dir_env: str) -> Plan:
    process = _process_of(session)

    def apply(_: Context) -> Outcome:
        if process.stop_command:
            return _stop_by_command(session, process, dir_env)
        return _end([_checked(process)], f"{session.title} (pid {process.pid})")

    change = f"End pid {process.pid} with SIGTERM, then SIGKILL after {PATIENCE:.0f} s"
    change = f"Run `{shlex.join(process.stop_command)}`" if process.stop_command else change
    warnings = [
        f"Work in progress is lost; `gatewatch resume {session.short_id}` tells how to go on from the transcript.",
        *_doubts(session, process),
    ]
    if process.elsewhere and pids_of(process.pid)[-1] == 1:
        warnings.append("It is the first process of its container, so the whole container ends with it.")
    title, target = f"Kill {session.title}", f"pid {process.pid}"
    return Plan("kill", title, [change], [session.label], apply, warnings, [session.id], target)
