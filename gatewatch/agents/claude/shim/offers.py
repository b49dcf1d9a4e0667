"""What the shim can carry to a session, and why not."""

from collections.abc import Collection

from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.control import offers
from gatewatch.detect.attribution import suspects
from gatewatch.detect.ways_out import or_stop
from gatewatch.events import AFTER_THE_TOOL, STOP_EVENTS
from gatewatch.hook_events import is_per_tool
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths

ENDING_EVENTS = ("PreToolUse", *STOP_EVENTS)
_OWN_ENDING_EVENTS = ("PreToolUse", "Stop")
"""Those that the session meets itself, and not only in a subagent."""
_BESIDE_TOOLS = (*ENDING_EVENTS, *filter(is_per_tool, AFTER_THE_TOOL))
EXPLAINED_EVENTS = (*_BESIDE_TOOLS, "TaskCreated", "TaskCompleted")
HEARD_EVENTS = (*_BESIDE_TOOLS, "UserPromptSubmit")


def in_background(session: Session, hook: HookDef) -> bool:
    """A headless client waits for a hook that would otherwise wake the agent."""
    return hook.background or (hook.rewakes and not (session.process and session.process.headless))


def carriers(paths: Paths, session: Session, events: Collection[str]) -> list[HookDef]:
    """The hooks whose answer the shim can give, and that the client waits for."""
    return [
        hook
        for hook in session.setup.hooks
        if hook.event in events and hook.form == "shell" and not (in_background(session, hook) or hook.skipped)
        if not session.setup.is_managed(hook) and not is_own_hook(paths.data_dir, hook.command)
    ]


def why_not_end_turn(paths: Paths, session: Session) -> str:
    if session.state == "idle":
        return f"{session.title} is idle: its turn has ended already"
    for gate in session.holding_gates:
        if gate.definition and in_background(session, gate.definition):
            return f"{gate.label} runs in the background, and wakes the agent after its turn has ended"
    # Ending the turn overrides a Stop hook, so each hook that the gate may be must be the user's.
    for gate in (gate for gate in session.holding_gates if gate.event in STOP_EVENTS):
        policy = (offers.managed(session, hook) for hook in suspects(session.setup.hooks, gate))
        if reason := offers.untraced(session, gate) or max(policy, default=""):
            return reason
    if carriers(paths, session, _OWN_ENDING_EVENTS) or only_subagents(paths, session):
        return ""
    return f"{session.title} has no Stop or PreToolUse hook that the shim reaches; let it finish{or_stop(session)}"


def only_subagents(paths: Paths, session: Session) -> list[str]:
    """The held subagents, where a hook can end their turns and none can end the session's own."""
    if carriers(paths, session, _OWN_ENDING_EVENTS) or not carriers(paths, session, ENDING_EVENTS):
        return []
    return sorted({gate.subagent for gate in session.holding_gates if gate.subagent and not session.has_outlived(gate)})


def no_carrier(session: Session) -> str:
    return f"no hook of {session.title} that the shim reaches can carry the note; type it in the client"


def how_to_name(hooks: list[HookDef], can_install: bool) -> str:
    if not hooks:
        return ""
    if not can_install:
        return "if you know which it is, give it with --gate"
    by_log = "run `gatewatch install`: the shim's log will name it at its next call"
    unlogged = sum(hook.form != "shell" for hook in hooks)
    if not unlogged:
        return f"{by_log}. If you know which it is, give it with --gate"
    by_hand = "no log names a hook that the shim cannot reach, so if you know which it is, give it with --gate"
    return by_hand if unlogged == len(hooks) else f"{by_log} if it is a shell hook; {by_hand}"
