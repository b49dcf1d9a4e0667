"""Works out what a silent session waits for: a hook, a tool's process, or the model."""

from collections.abc import Iterator
from typing import NamedTuple

from gatewatch.config import Config
from gatewatch.detect.labels import hook_label
from gatewatch.detect.running_hooks import gate_of, hook_roots, lineage
from gatewatch.detect.tracker import Tracker
from gatewatch.events import ToolCall
from gatewatch.hook_events import holds
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate, RunningHook
from gatewatch.model.process import Child, Process
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.text import one_line

_BUSY_CPU = 1.0
_CLOCK_SLACK = 2.0
"""Linux dates a process to the second, and a client may write a record down after its hook has begun."""
_START = "SessionStart"
_NEVER_AWAITED = ("Notification", "FileChanged", "InstructionsLoaded")


class _Running(NamedTuple):
    since: float
    child: Child | None
    hook: HookDef | None
    gate: Gate | None = None
    """Where a hook log shows it."""


class Silence:
    """One live session, which has written nothing since `since`."""

    def __init__(self, session: Session, threads: list[Tracker], call: ToolCall | None, since: float) -> None:
        self._session, self._call, self._since = session, call, since
        self._process = session.process or Process(0, 0.0)
        self._threads = [thread for thread in threads if thread.turn.ending is None] or threads
        self._stopping = any(thread.stop != "no" for thread in self._threads)
        self._roots = list(hook_roots(self._process, session.setup.hooks, session.project))
        self._hooks = sorted(self._awaited_hooks(), key=lambda running: running.since)

    def began(self) -> float:
        """A hook that has just started is not hung, however long the tool before it took."""
        return max(self._since, self._hooks[0].since) if self._hooks else self._since

    def finding(self, config: Config) -> Finding | None:
        if self._hooks:
            return self._hung(self._hooks[0], config)
        if self._session.state != "working":
            return None
        hooks = {child.pid for child, _ in self._roots}
        others = [child for child in self._process.children if not self._is_under(child, hooks)]
        # Until a child has been sampled twice, it may be busy.
        if any(child.cpu is None or child.cpu >= _BUSY_CPU for child in others):
            return None
        return self._unexplained(self._awaited_child(others))

    def _awaited_hooks(self) -> Iterator[_Running]:
        children = {child.pid: child for child in self._process.children}
        logged = [
            _Running(run.since, children.get(run.pid or 0), gate.definition, gate)
            for gate in self._session.gates
            for run in gate.running
            if self._may_wait_at(gate.event) and not (gate.definition and gate.definition.background)
        ]
        yield from logged
        known = {above.pid for each in logged if each.child for above in lineage(self._process, each.child)}
        for child, fitting in self._roots:
            hooks = [hook for hook in fitting if self._may_wait_at(hook.event) and not hook.background]
            if hooks and child.pid not in known and self._holds_the_client(child, hooks[0]):
                yield _Running(child.started, child, max(hooks, key=self._likelihood))

    def _may_wait_at(self, event: str) -> bool:
        """Some clients call themselves idle while a prompt waits for their first hooks."""
        return event not in _NEVER_AWAITED if self._session.state == "working" else event == _START

    def _holds_the_client(self, child: Child, hook: HookDef) -> bool:
        """Not if the session has moved on since: a hook can also send itself to the background as it runs."""
        if child.started < min(map(_latest_step, self._threads)) - _CLOCK_SLACK:
            return False
        call = self._call
        by_the_agent = call and call.shell and hook_label(hook.command) in call.input
        return child.parent == self._process.pid or not by_the_agent

    def _likelihood(self, hook: HookDef) -> tuple[bool, bool]:
        """One command may serve several events. The transcript shows where the session has got to."""
        if self._stopping:
            fits = holds(hook.event) == "stop"
        elif self._call:
            fits = holds(hook.event) in ("call", "result")
        else:
            fits = hook.event == _START or holds(hook.event) == "prompt"
        return not hook.skipped, fits

    def _hung(self, running: _Running, config: Config) -> Finding:
        child, gate = running.child, running.gate
        if gate is None:
            assert child and running.hook
            gate = gate_of(running.hook, self._session.gates, config)
            gate.running = [*gate.running, RunningHook(child.started, child.pid)]
        own = [each for each in self._process.children if child and self._is_under(each, {child.pid})]
        fitting = (hook for root, hooks in self._roots if root is child for hook in hooks)
        events = {hook.event for hook in fitting if running.hook and self._is_as_likely(hook, running.hook)}
        cpu = sum(each.cpu or 0.0 for each in own)
        finding = self._stalled(
            f"its {' or '.join(sorted(events)) or gate.event} hook {gate.label}",
            f"hung: {gate.label}",
            "The client goes on only when this hook ends or times out."
            + (" The hook uses the CPU, so it may be spinning." if cpu >= _BUSY_CPU else ""),
            [*own[:1], *own[1:][-1:]],
        )
        finding.gates = [gate.key]
        return finding

    def _is_as_likely(self, hook: HookDef, chosen: HookDef) -> bool:
        waits = self._may_wait_at(hook.event) and not hook.background
        return waits and self._likelihood(hook) == self._likelihood(chosen)

    def _awaited_child(self, children: list[Child]) -> Child | None:
        """The youngest that has none of its own. Only a command, or an unknown hook of a stop, can be waited for."""
        if not (self._call.shell if self._call else self._stopping):
            return None
        # One that is older is a server, or a child of one.
        since = (self._call.time if self._call else self._session.last_activity) - _CLOCK_SLACK
        parents = {child.parent for child in children}
        leaves = [child for child in children if child.pid not in parents]
        started = {leaf: lineage(self._process, leaf)[-1].started for leaf in leaves}
        recent = [leaf for leaf in leaves if started[leaf] >= since]
        return max(recent, key=lambda leaf: (started[leaf], leaf.started), default=None)

    def _unexplained(self, child: Child | None) -> Finding:
        call, quiet = self._call, "It is busy, but it writes nothing and none of its child processes uses the CPU."
        if self._session.process is None:
            quiet = "It writes nothing. gatewatch cannot see its processes, so one of them may still be at work."
        if child:
            cause = f"`{one_line(child.command, 80)}` (pid {child.pid})"
            return self._stalled(cause, one_line(child.command, 60), quiet, [child])
        if call:
            return self._stalled(f"its {one_line(call.tool, 60)} call", f"no result: {one_line(call.tool, 40)}", quiet)
        cause = "the model or the network" if self._session.process else "the model, the network or a hook"
        return self._stalled(cause, "no reply", quiet)

    def _stalled(self, cause: str, subject: str, explanation: str, shown: list[Child] | None = None) -> Finding:
        finding = Finding.of("stalled", f"The session has gone silent, waiting for {cause}.", explanation)
        finding.since, finding.subject = self._since, subject
        finding.evidence = [f"pid {child.pid}: {one_line(child.command, 200)}" for child in shown or ()]
        finding.evidence += [f"{self._call.tool}: {one_line(self._call.input, 200)}"] if self._call else []
        return finding

    def _is_under(self, child: Child, roots: set[int]) -> bool:
        return any(each.pid in roots for each in lineage(self._process, child))


def _latest_step(thread: Tracker) -> float:
    """When its latest prompt came, or its latest reply began to call tools."""
    calls = [call.time for call in (*thread.calls.values(), *thread.finished_calls.values())]
    return max(thread.turn.started, min(calls, default=0.0))
