"""Every hook event that can hold an agent. Parsers, hook logs, the shim, detection and bypass all read this table.

It is what the real client was seen to do.

All were measured on Claude Code 2.1.358 against a scripted API, by exit status 2 and by JSON. 2.1.238 behaved alike,
but runs no PermissionRequest hook under `-p`, and does not apply its cap to background hooks' wakes. PreModelSwitch,
PreSkillShellCommand and ElicitationResult were measured on 2.1.358 only, and teammates only in the client's own
process.

A halt on PreToolUse lets the call run unless the hook also exits 2. A PermissionRequest hook's exit status 2 is
ignored, and its deny with `interrupt` reads in a transcript as a person's rejection.

The client's 16 other events are no gates:

- It was seen to carry on after exit status 2 on SessionStart, SessionEnd, Setup, SubagentStart, PostCompact,
  PostModelSwitch, PermissionDenied, StopFailure, InstructionsLoaded, CwdChanged and MessageDisplay.
- A failure on WorktreeRemove only leaves the worktree in place.
- Notification, Interrupt, FileChanged and DirectoryAdded were not measured. The client's SDK gives them no answer that
  refuses.
"""

from typing import Literal, NamedTuple

Holds = Literal["call", "result", "stop", "prompt", "other"]
"""A `call` does not run. A `result` comes back with an objection. At a `stop` the agent is sent back to work."""

Answer = Literal["exit", "decision", "halt", "deny", "ask", "behavior", "context", "decline"]
"""A way for a hook to refuse: exit status 2, `decision: block`, `continue: false`, or a key of `hookSpecificOutput`.

Those are `permissionDecision` for `deny` and `ask`, `decision.behavior`, `additionalContext`, and `action`.
"""

_USUAL: tuple[Answer, ...] = ("exit", "decision")


class HookEvent(NamedTuple):
    holds: Holds
    refuses: str
    """What one block refuses, as a noun: "has refused 3 calls"."""
    cost: str = ""
    """What follows from its blocks, as a sentence, where the kind of hold does not say it."""
    answers: tuple[Answer, ...] = _USUAL
    """Those that hold the agent on this event. The client ignores the others."""
    per_tool: bool = False
    """Its matcher is a tool's name, so a call of that tool that meets no objection has passed it."""
    checked: bool = False
    """Where the shim cannot run, its check refuses this too. The check on PreToolUse covers all that tools cause."""
    pass_recorded: bool = False
    """The transcript shows it when what the gate was asked about is done."""
    after_bypass: str = ""
    """What a bypass leaves undone, as a sentence."""
    no_bypass: str = ""
    """Why no bypass can work."""


_TO_A_PERSON = "The bypass accepts nothing: the server's question goes to a person, or is cancelled if there is none."

HOOK_EVENTS = {
    "PreToolUse": HookEvent("call", "call", answers=(*_USUAL, "deny", "ask", "halt"), per_tool=True, checked=True),
    "PermissionRequest": HookEvent(
        "call",
        "call",
        answers=("behavior",),
        per_tool=True,
        after_bypass="The bypass allows nothing: the call then waits for a person's approval.",
    ),
    "TaskCreated": HookEvent("call", "new task", "The agent cannot add to its task list.", pass_recorded=True),
    "TaskCompleted": HookEvent(
        "call", "task completion", "The task stays open, and so do those that wait for it.", pass_recorded=True
    ),
    "WorktreeCreate": HookEvent(
        "call",
        "new worktree",
        "The hook makes the worktree, and any failure of it fails the call.",
        answers=("exit",),
        pass_recorded=True,
        no_bypass="it makes the worktree in the client's place, so skipping it would fail the call as well",
    ),
    "PostToolUse": HookEvent("result", "result", answers=(*_USUAL, "halt"), per_tool=True),
    "PostToolUseFailure": HookEvent("result", "result", per_tool=True),
    "PostToolBatch": HookEvent("result", "result", "Each block ends the run.", (*_USUAL, "halt")),
    "Stop": HookEvent("stop", "stop", answers=(*_USUAL, "context"), checked=True),
    "SubagentStop": HookEvent("stop", "stop", answers=(*_USUAL, "context"), checked=True),
    "TeammateIdle": HookEvent("stop", "stop", checked=True),
    "UserPromptSubmit": HookEvent("prompt", "prompt", answers=(*_USUAL, "halt"), checked=True),
    "UserPromptExpansion": HookEvent("prompt", "slash command", answers=(*_USUAL, "halt"), checked=True),
    "PreCompact": HookEvent(
        "other", "compaction", "The context keeps growing, and the turn fails once it is full.",
        checked=True, pass_recorded=True,
    ),
    "PreModelSwitch": HookEvent(
        "other", "model change", "The session stays on its model.", (*_USUAL, "deny"),
        checked=True, pass_recorded=True,
    ),
    "PreSkillShellCommand": HookEvent(
        "other", "shell line", "The skill is loaded without the output of its shell lines.", (*_USUAL, "deny", "halt"),
        pass_recorded=True,
    ),
    "Elicitation": HookEvent(
        "other", "MCP question", "The server is told that its question was declined.", ("exit", "decline"),
        after_bypass=_TO_A_PERSON,
    ),
    "ElicitationResult": HookEvent(
        "other", "MCP answer", "The server is told that its question was declined.", ("exit", "decline")
    ),
    "ConfigChange": HookEvent(
        "other", "settings change", "The session keeps its old settings.",
        after_bypass="A change that was refused is not read again until its file is next saved.",
    ),
}  # fmt: skip

_AGENT_STOPS = ("Stop", "SubagentStop")


def holds(event: str | None) -> Holds | None:
    """None for an event that cannot block."""
    return known.holds if (known := HOOK_EVENTS.get(event or "")) else None


def holding(kind: Holds) -> tuple[str, ...]:
    return tuple(name for name, event in HOOK_EVENTS.items() if event.holds == kind)


def is_per_tool(event: str) -> bool:
    return event in HOOK_EVENTS and HOOK_EVENTS[event].per_tool


def answers(event: str) -> tuple[Answer, ...]:
    return HOOK_EVENTS[event].answers if event in HOOK_EVENTS else ()


def namesakes(event: str) -> tuple[str, ...]:
    """The events that records may give this one's name: a subagent's stop is often written as `Stop`."""
    return _AGENT_STOPS if event in _AGENT_STOPS else (event,)
