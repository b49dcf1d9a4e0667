"""What the shim can carry to a session, and why not."""

from gatewatch.control.shim.carriers import carriers, turn_must_go_on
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


def why_not_end_turn(paths: Paths, session: Session) -> str:
    if reason := turn_must_go_on(session):
        return reason
    if carriers(paths, session, _OWN_ENDING_EVENTS) or only_subagents(paths, session):
        return ""
    return f"{session.title} has no Stop or PreToolUse hook that the shim reaches; let it finish{or_stop(session)}"


def only_subagents(paths: Paths, session: Session) -> list[str]:
    """The held subagents, where a hook can end their turns and none can end the session's own."""
    if carriers(paths, session, _OWN_ENDING_EVENTS) or not carriers(paths, session, ENDING_EVENTS):
        return []
    return sorted({gate.subagent for gate in session.holding_gates if gate.subagent and not session.has_outlived(gate)})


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
