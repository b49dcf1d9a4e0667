"""The grants that open a Claude Code gate: through the shim, or by taking the hook out of its settings."""

from functools import partial
from pathlib import Path

from gatewatch.agents.claude.removal import SettingsRemoval, prepare_removal
from gatewatch.agents.claude.shim.means import PrefixShim
from gatewatch.agents.claude.shim.neighbours import neighbour
from gatewatch.agents.claude.shim.one_call import pattern
from gatewatch.agents.claude.shim.sharing import share_of, user_prefix
from gatewatch.agents.claude.shim.status import veto_warning
from gatewatch.control.grants.bypass import TIMER_PROMISE, GateToOpen
from gatewatch.control.grants.steps import Step
from gatewatch.control.shim import steps
from gatewatch.model.session import Session
from gatewatch.system import git_files

switch_off = partial(steps.switch_off, PrefixShim)


def through_shim(target: GateToOpen) -> Step:
    gate, call = target.gate, pattern(target.refused.given if target.refused else {}) if target.only_call else b""
    step = steps.through_shim(target, PrefixShim, gate.subagent or "", call)
    if gate.event.startswith("Task") and not gate.subagent and target.session.subagents:
        step.warnings.append("Claude Code 2.1.238 gives a teammate's hooks no id, so there it opens for teammates too.")
    return step


def _sharers(target: GateToOpen) -> list[Session]:
    """The live sessions that run the same hook from the same file."""
    hook = target.hook
    return [
        other
        for other in target.context.snapshot.sessions
        if other.id == target.session.id
        or (other.alive and any((own.source, own.command) == (hook.source, hook.command) for own in other.setup.hooks))
    ]


def through_a_file(target: GateToOpen, withheld: str) -> Step:
    """`withheld` is why the shim is not used on a hook that it could reach."""
    paths, session = target.context.paths, target.session
    step = target.by_token_file() if target.token else _by_removal(target)
    others = share_of(paths, Path(session.config_dir), user_prefix(session.setup, session.config_dir)).folders[1:]
    if withheld or others or (session.config_dir and neighbour(paths, session)):
        file = target.token or target.hook.source
        step.reach.append(
            f"Every session that reads {file} from a container, its host or another machine. This gatewatch may not "
            "see those, and theirs shows no grant"
        )
        step.warnings.append(
            f"Only this gatewatch can undo the change to {file}. Revoke it before you stop or remove a container "
            "that it runs in."
        )
    if withheld:
        step.warnings.append(f"The shim would open it for this session alone, but {withheld}.")
    return step


def _by_removal(target: GateToOpen) -> Step:
    hook, session = target.hook, target.session
    target.refuse_once()
    removal, sessions = prepare_removal(hook), _sharers(target)
    warnings = [TIMER_PROMISE]
    if git_files.is_tracked(hook.source):
        warnings.append(
            f"{hook.source} is tracked by git. A commit or a stash made meanwhile keeps the hook out after the grant "
            "has ended. gatewatch checks for that for 7 days."
        )
    if veto := veto_warning(session):
        warnings.append(f"In {session.title}, {veto}, and its undoing too.")
    return Step(
        f"Take the {hook.form} hook {target.gate.title} out of {hook.source} {target.span}, after a backup",
        lambda: target.entry("removal", sessions, through_shim=False, removal=removal),
        [
            *(each.label for each in sessions),
            f"Subagents too, and any session that starts with {hook.source} meanwhile",
        ],
        sessions,
        SettingsRemoval(target.context.paths),
        warnings,
    )
