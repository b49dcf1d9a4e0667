"""The settings that switch hooks off."""

from msgspec.structs import replace

from gatewatch.collectors.claude.plugins import AMONG_SKILLS
from gatewatch.collectors.claude.survey import Layer
from gatewatch.model.setup import HookDef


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
