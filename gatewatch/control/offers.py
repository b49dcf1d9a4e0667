"""Why an action cannot be done, for any client. Each function gives the reason, or nothing if there is none.

These read only the session, and name another action only if it is offered. A planner asks them again, and then looks
at the machine.
"""

import shlex

from gatewatch.control import elsewhere
from gatewatch.detect.attribution import suspects
from gatewatch.detect.ways_out import or_stop
from gatewatch.errors import GatewatchError
from gatewatch.hook_events import HOOK_EVENTS, is_per_tool
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Action, Offers
from gatewatch.model.session import Session
from gatewatch.model.setup import GOAL, SHIM_CHECK, HookDef
from gatewatch.system.file_view import is_foreign

_STOPPING: tuple[Action, ...] = ("interrupt", "kill")


def refuse(reason: str) -> None:
    if reason:
        raise GatewatchError(reason)


def over(session: Session) -> str:
    if session.alive:
        return ""
    return f"{session.title} has {session.state}" + (
        f"; `gatewatch resume {session.short_id}` tells how to go on" if session.resume_command else ""
    )


def managed(session: Session, hook: HookDef | None) -> str:
    if not (hook and session.setup.is_managed(hook)):
        return ""
    why = f" (managed settings enable its plugin, {hook.plugin})" if hook.plugin and hook.scope == "managed" else ""
    return (
        f"{mask(hook.command)} on {hook.event} is a managed-policy hook{why}, which gatewatch never bypasses; "
        f"ask the policy's owner to mend it{or_stop(session)}"
    )


def futile(session: Session, hook: HookDef, token: str) -> str:
    """Where skipping the hook would release nothing. Given its bypass file, a hook still runs and may do the work."""
    event = HOOK_EVENTS.get(hook.event)
    if token or event is None:
        return ""
    if event.no_bypass:
        return f"a {hook.event} hook cannot be bypassed: {event.no_bypass}. Mend the hook{or_stop(session)}"
    others = (other for other in session.setup.hooks if other.event == hook.event and other.identity != hook.identity)
    unattended = session.process and session.process.headless and not session.setup.unseen
    if hook.event == "PermissionRequest" and unattended and not any(others):
        return (
            f"a bypass of a PermissionRequest hook allows nothing, and {session.title} is headless, so the call would "
            f"be refused for want of approval. Mend the hook, or allow the call in its permissions{or_stop(session)}"
        )
    return ""


def no_single_call(gate: Gate, hook: HookDef, has_shim: bool) -> str:
    if not is_per_tool(hook.event):
        return f"{gate.title} is not asked about one tool call; `--once` lets one {hook.event} through"
    if not (has_shim and hook.form == "shell"):
        return f"only the shim can tell calls apart, and it does not reach {gate.title}; open it for a short time"
    return "" if gate.blocks else f"{gate.title} has refused no call"


def untraced(session: Session, gate: Gate) -> str:
    """Policy also comes from a server or from device management, and gatewatch cannot read those."""
    if gate.hook == SHIM_CHECK:
        return (
            f"that gate is gatewatch's own check: the shim cannot run where {session.title} does, so none of its "
            "shell hooks can. Run `gatewatch install`, or mount the shim's folder there, or run `gatewatch uninstall`"
        )
    # A lone namesake that did not become the gate's definition has been ruled out.
    if (
        gate.hook in (None, GOAL)
        or gate.attribution == "unknown"
        or gate.definition
        or len(suspects(session.setup.hooks, gate)) > 1
    ):
        return ""
    if gate.origin and not session.alive:
        return f"{session.title} has {session.state}, and {gate.title} of {gate.origin.source} went with its client"
    return (
        f"{gate.title} cannot be traced to a file of yours, so it may be your organisation's policy, which "
        f"gatewatch never bypasses; ask whoever set it up to mend it{or_stop(session)}{_unseen(session)}"
    )


def _unseen(session: Session) -> str:
    return f". gatewatch cannot see {mask('; '.join(session.setup.unseen))}" if session.setup.unseen else ""


def unidentified(session: Session, gate: Gate, how_to_name: str) -> str:
    """For a gate whose one hook is not known for certain."""
    if gate.hook == GOAL:
        return "that gate is the session's own /goal; attach and type `/goal clear`"
    listed = "".join(
        f"\n  {mask(hook.resolved)}  ({'managed, ' * session.setup.is_managed(hook)}in {hook.source})"
        for hook in suspects(session.setup.hooks, gate)
    )
    if gate.can("test-gate"):
        how_to_name = f"`gatewatch test-gate {session.short_id}` runs the candidates{how_to_name and '; '}{how_to_name}"
    return untraced(session, gate) or (
        f"it is unknown which hook is the {gate.event} gate of {session.title}, and gatewatch opens no gate on a "
        f"guess{how_to_name and '; '}{how_to_name}{_unseen(session)}{listed and '. It may be:'}{listed}"
    )


def without_the_shim(session: Session) -> str:
    """Names the actions that need no shim, as far as they work on this session."""
    if is_foreign(session):
        rest = elsewhere.the_rest(session)
        return f"A bypass needs a `bypass_file` in a folder that it shares with this machine. {rest}"
    stopping = [f"`{action}`" for action in _STOPPING if session.can(action)]
    if session.process and not session.process.headless and not session.can("interrupt"):
        stopping.append("Esc in its own terminal")
    return ", ".join(
        ["What works there: a bypass of a gate with a `bypass_file` in the config", "`supervisor restart`", *stopping]
    )


def no_process(session: Session) -> str:
    unknown = "" if session.process else f"the process of {session.title} is not known"
    unknown += f". {session.inferred['pid'].rstrip('.')}" if unknown and "pid" in session.inferred else ""
    return over(session) or elsewhere.no_signal(session) or unknown


def _shared(session: Session) -> str:
    if not (session.process and session.process.shared):
        return no_process(session)
    return no_process(session) or (
        f"{session.title} runs in a daemon (pid {session.process.pid}) that serves other sessions too, so it gets no "
        "signal. What works: Esc in the session's own terminal, or `kill --hook` for a hung hook"
    )


def _in_the_background(session: Session) -> str:
    """The command that ends such a client is the container's own program."""
    if session.process and session.process.stop_command:
        return elsewhere.not_from_here(session, "only its own client can stop a background run")
    return ""


def uninterruptible(session: Session, in_pane: bool) -> str:
    process = session.process
    idle = f"{session.title} is idle, so there is nothing to interrupt" if session.state == "idle" else ""
    if process and process.served and session.alive:
        return idle
    if (reason := _shared(session)) or not process:
        return reason
    if idle:
        return f"{idle}; `kill` ends the client"
    if process.stop_command and (process.headless or not in_pane):
        join = shlex.join(process.join_command)
        return (
            _in_the_background(session)
            or f"{session.title} runs in the background. What works: Esc after `{join}`, or `kill`"
        )
    if process.headless or in_pane:
        return ""
    return (
        f"{session.title} is interactive and in no known tmux pane, and SIGINT would end the client, not the "
        f"turn. What works: Esc in its own terminal (pid {process.pid}), or `kill`"
    )


def process_offers(session: Session) -> Offers:
    in_pane = bool(session.process and session.process.tmux)
    way_in = in_pane or session.resume_command or (session.process and session.process.join_command)
    no_way_in = "" if way_in else f"no command is known that resumes {session.title}"
    if session.alive and not in_pane:
        no_way_in = elsewhere.not_from_here(session, "its terminal cannot be reached from here") or no_way_in
    to_answer = "`answer`" if any(question.id for question in session.questions) else "`attach`"
    busy = {
        "waiting": f"{session.title} waits for an answer, and typed text could give the wrong one; {to_answer}",
        "working": f"{session.title} is working, so it needs no prompt",
    }
    if session.turn.awaits_limit:
        no_prompt = (
            f"{session.title} carries on by itself when its usage limit resets, and waking it would run two turns; "
            "Esc in its terminal cancels that wait"
        )
    else:
        no_prompt = no_way_in
    hooks = (hook.why_not_kill for hook in session.hook_processes)
    return {
        "resume": busy.get(session.state, no_prompt),
        "attach": no_way_in,
        "interrupt": uninterruptible(session, in_pane),
        "kill": _shared(session) or _in_the_background(session),
        "kill-hook": no_process(session) or min(hooks, default=f"no hook of {session.title} is seen to be running"),
    }
