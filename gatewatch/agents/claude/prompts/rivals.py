"""The client takes the first decision that a PermissionRequest hook gives, so an allow beats a slower hook's deny."""

from pathlib import Path

from gatewatch.collectors.claude.prompt_files import Asking
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.detect.attribution import may_run
from gatewatch.masking import safe
from gatewatch.model.questions import HIDES_CODE
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef, Setup

EVENT = "PermissionRequest"


def deciding_hooks(setup: Setup, event: str, tool: str, data_dir: Path) -> list[HookDef]:
    hooks = (hook for hook in setup.hooks if hook.event == event and not (hook.skipped or hook.background))
    return [hook for hook in hooks if may_run(hook, tool) and not is_own_hook(data_dir, hook.command)]


def rival_hooks(setup: Setup, tool: str, data_dir: Path) -> list[str]:
    return [
        f"{safe(hook.command, 80)}, in {safe(hook.source)}" for hook in deciding_hooks(setup, EVENT, tool, data_dir)
    ]


def why_not_allow(session: Session, setup: Setup, asking: Asking, data_dir: Path) -> str:
    if asking.hides_code:
        return HIDES_CODE
    untraced = [gate.label for gate in session.gates if gate.event == EVENT and gate.definition is None]
    if rivals := [*rival_hooks(setup, asking.tool, data_dir), *asking.rivals, *untraced]:
        cause = f"another {EVENT} hook ({rivals[0]})"
    elif setup.unseen:
        cause = f"a {EVENT} hook, since gatewatch cannot see {safe(setup.unseen[0])}"
    else:
        return ""
    return f"an allow from here could overrule {cause}"
