"""Copilot's names for hook events and tools. It knows Claude Code's too, and gatewatch shows those."""

EVENTS = {
    "sessionStart": "SessionStart", "sessionEnd": "SessionEnd", "userPromptSubmitted": "UserPromptSubmit",
    "userPromptTransformed": "UserPromptTransformed", "preToolUse": "PreToolUse", "preMcpToolCall": "PreMcpToolCall",
    "permissionRequest": "PermissionRequest", "postToolUse": "PostToolUse", "postToolUseFailure": "PostToolUseFailure",
    "agentStop": "Stop", "subagentStart": "SubagentStart", "subagentStop": "SubagentStop", "preCompact": "PreCompact",
    "errorOccurred": "ErrorOccurred", "notification": "Notification",
}  # fmt: skip
TOOLS = {
    "bash": "Bash", "powershell": "Bash", "view": "Read", "create": "Write", "edit": "Edit",
    "str_replace_editor": "Edit", "apply_patch": "Edit", "grep": "Grep", "rg": "Grep", "glob": "Glob",
    "web_fetch": "WebFetch", "web_search": "WebSearch", "ask_user": "AskUserQuestion", "update_todo": "TodoWrite",
    "task": "Agent",
}  # fmt: skip


def is_claude_style(written_event: str) -> bool:
    """A hook under such a name gets Claude Code's input, and its rules for matchers."""
    return written_event[:1].isupper()
