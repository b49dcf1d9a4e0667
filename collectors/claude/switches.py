"""The settings that switch hooks off."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from gatewatch.collectors.claude.plugins import AMONG_SKILLS
from gatewatch.collectors.claude.survey import Layer
from gatewatch.model.setup import HookDef

MODES = {"--bare": "CLAUDE_CODE_SIMPLE", "--safe-mode": "CLAUDE_CODE_SAFE_MODE"}
"""Flags under which the client runs none of the user's hooks, each with the variable that does the same."""


def hookless_mode(arguments: Sequence[str], env: Mapping[str, str]) -> str:
    """The flag or the variable, if the client was started with one."""
    variables = (name for name in MODES.values() if env.get(name, "").lower() in ("1", "true"))
    return next((flag for flag in MODES if flag in arguments), "") or next(variables, "")


def mark_hookless(hook: HookDef, mode: str) -> HookDef:
    is_off = mode and hook.scope in ("user", "project", "local")
    return replace(hook, skipped=f"the client was started with {mode}") if is_off else hook


def mark_skipped(hook: HookDef, layers: list[Layer]) -> HookDef:
    cause = _cause(hook, layers)
    return replace(hook, skipped=cause) if cause else hook


def _cause(hook: HookDef, layers: list[Layer]) -> str:
    """Only managed settings can switch off a managed hook."""
    policy = [layer for layer in layers if layer.scope == "managed"]
    deciding = policy if hook.scope == "managed" else layers
    switch = next((layer for layer in reversed(deciding) if "disableAllHooks" in layer.content), None)
    if switch and switch.content["disableAllHooks"] is True:
        return f"disableAllHooks is set in {switch.source}"
    from_plugin = hook.plugin and not hook.plugin.endswith(AMONG_SKILLS)
    for layer in policy if hook.scope != "managed" else ():
        if layer.content.get("allowManagedHooksOnly") is True:
            return f"allowManagedHooksOnly is set in {layer.source}"
        locked = layer.content.get("strictPluginOnlyCustomization")
        if not from_plugin and (locked is True or (type(locked) is list and "hooks" in locked)):
            return f"strictPluginOnlyCustomization is set in {layer.source}"
    return ""
