"""What `install --answers` adds: one script, and the hook entry that calls it."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatewatch.agents.claude.own_scripts import script_is_current, write_script
from gatewatch.agents.claude.prompts.rivals import EVENT
from gatewatch.agents.claude.settings_edit import edit_settings, read_settings
from gatewatch.agents.claude.shim.entries import Addition, hooks_in, set_hooks, settings_file
from gatewatch.agents.claude.shim.files import Installation, installations
from gatewatch.collectors.claude.prompt_files import LONGEST_WAIT, prompt_folder
from gatewatch.collectors.own_hooks import ANSWER_NAME, answer_command
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError
from gatewatch.model.checks import Check
from gatewatch.model.setup import HookDef, Setup
from gatewatch.paths import Paths

_TIMEOUT = LONGEST_WAIT + 60
_TEMPLATE = Path(__file__).with_name(ANSWER_NAME)


def answer_addition(paths: Paths) -> Addition:
    hook = {"type": "command", "command": answer_command(paths.data_dir, EVENT), "timeout": _TIMEOUT}
    return Addition(ANSWER_NAME, {EVENT: [{"hooks": [hook]}]}, lambda: write_script(paths, _TEMPLATE))


def answer_hook(paths: Paths, setup: Setup) -> HookDef | None:
    return next((hook for hook in setup.hooks if hook.command == answer_command(paths.data_dir, EVENT)), None)


def _names_it(paths: Paths, folder: Path) -> bool:
    with suppress(GatewatchError):
        hooks = hooks_in(read_settings(settings_file(folder)).get("hooks"))
        return answer_hook(paths, Setup(tuple(hooks))) is not None
    return False


def _tend_files(paths: Paths) -> None:
    """The script is kept current while any settings name it. Without its folder, a waiting hook ends."""
    if any(_names_it(paths, folder) for folder in {*paths.claude_dirs, *installations(paths)}):
        write_script(paths, _TEMPLATE)
    else:
        (paths.data_dir / ANSWER_NAME).unlink(missing_ok=True)
        shutil.rmtree(prompt_folder(paths.data_dir), ignore_errors=True)


def tending_answers(plan: Plan, added: bool = False) -> Plan:
    """An `install` or an `uninstall`, after which the hook's files are as the settings want them."""

    def apply(context: Context) -> Outcome:
        outcome = plan.apply(context)
        _tend_files(context.paths)
        if not added:
            return outcome
        return Outcome("The answer hook is installed. It serves each session's next prompt, not one that is open now.")

    if not added:
        return replace(plan, apply=apply)
    serves = "The hook serves each session's next prompt. One that is open now must be answered in its own terminal."
    return replace(plan, title="Install the answer hook", apply=apply, warnings=[serves, *plan.warnings])


def plan_answers_removal(context: Context, everywhere: bool) -> Plan:
    paths, known = context.paths, installations(context.paths)
    watched = dict.fromkeys([*paths.claude_dirs, *(known if everywhere else ())])
    folders = [folder for folder in watched if _names_it(paths, folder)]

    def remove_from(folder: Path) -> None:
        made = known.get(folder) or Installation(str(folder))
        edit_settings(
            paths, settings_file(folder), lambda each: set_hooks(paths, each, made, Addition(ANSWER_NAME, {}))
        )

    def apply(_: Context) -> Outcome:
        for folder in folders:
            remove_from(folder)
        _tend_files(paths)
        return Outcome("The answer hook is removed." if folders else "The answer hook was not installed.")

    for folder in watched:
        read_settings(settings_file(folder))  # One that cannot be read may name the hook.
    changes = [f"Take gatewatch's answer hook out of {settings_file(folder)}, after a backup" for folder in folders]
    reach = [f"Every session of {folder}. Open prompts stay open in their terminals" for folder in folders]
    return Plan("uninstall", "Uninstall the answer hook", changes or ["Nothing: no settings name it"], reach, apply)


def answer_checks(paths: Paths, setup: Setup) -> Iterator[Check]:
    if (hook := answer_hook(paths, setup)) is None:
        return
    if hook.skipped:
        yield Check("warning", "answers", f"The answer hook in {hook.source} does not run: {hook.skipped}")
    elif not script_is_current(paths, _TEMPLATE):
        script = paths.data_dir / ANSWER_NAME
        yield Check("warning", "answers", f"{script} is missing or old; run `gatewatch install --answers`")
    else:
        yield Check("ok", "answers", f"The answer hook is installed in {hook.source}")
        for other in setup.hooks:
            if other.event == EVENT and other is not hook and not (other.skipped or other.background):
                text = f"{other.source} has another {EVENT} hook, so its prompts can be denied but not allowed"
                yield Check("info", "answers", text)
