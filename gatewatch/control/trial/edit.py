"""Opens a hook in the operator's editor."""

import os
import shutil

from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.trial.subject import hook_files, subject_of
from gatewatch.errors import GatewatchError


def plan_edit(context: Context, session_id: str, key: str) -> Plan:
    """It changes nothing itself, so it asks no question."""
    subject = subject_of(context, session_id, key, "edit-hook")
    hook, gate = subject.hooks[0], subject.gate
    scripts = hook_files(context, subject, hook) if len(subject.hooks) == 1 else []
    file = next(iter(scripts), hook.source)
    if not os.path.isfile(file):
        raise GatewatchError(f"{gate.label} has no file to edit: it runs no script, and comes from {hook.source}")
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not (editor := editor or next(filter(shutil.which, ("editor", "nano", "vi")), "")):
        raise GatewatchError(f"no editor is known; set $VISUAL or $EDITOR. The file is {file}")
    # As for git, the variable is a piece of shell, such as `code --wait`.
    command = ("/bin/sh", "-c", f'{editor} "$1"', "sh", file)
    outcome = Outcome(f"Opened {file} in the editor.", run_in_terminal=command)
    return Plan("edit-hook", f"Edit {gate.title}", [], [], lambda _: outcome, [], [session_id], gate.title)
