"""The grants that open a Claude Code gate: through the shim, or by taking the hook out of its settings."""

from pathlib import Path

from gatewatch.agents.claude.removal import SettingsRemoval, prepare_removal
from gatewatch.agents.claude.shim.means import Shim
from gatewatch.agents.claude.shim.neighbours import neighbour
from gatewatch.agents.claude.shim.one_call import pattern
from gatewatch.agents.claude.shim.rules import ANY, KEEP_CLEAR, ShimRule
from gatewatch.agents.claude.shim.running_calls import may_stay_unshimmed
from gatewatch.agents.claude.shim.sharing import share_of, user_prefix
from gatewatch.agents.claude.shim.status import veto_warning
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.grants.bypass import TIMER_PROMISE, GateToOpen
from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.grants.steps import Step
from gatewatch.control.grants.token_file import token_key
from gatewatch.control.offers import managed, refuse
from gatewatch.detect.gate_names import session_label
from gatewatch.hook_events import is_per_tool
from gatewatch.model.grants import Kind
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system import git_files
from gatewatch.times import short_duration


def through_shim(target: GateToOpen) -> Step:
    session, gate, token = target.session, target.gate, target.token
    # A call that the gate would pass anyway must not use up a single pass.
    tools = tuple(gate.tools) if target.once and is_per_tool(gate.event) and not target.only_call else ()
    kind: Kind = "token" if token else "bypass"
    uses, key = "once" if target.once else "many", token and token_key(token)
    call = pattern(target.refused.given if target.refused else {}) if target.only_call else b""
    rules = [ShimRule(kind, target.hook, gate.subagent or "", tools, uses=uses, value=token, extra=key, call=call)]
    rules += [ShimRule(KEEP_CLEAR, hook, value=token, extra=key) for hook in _other_readers(target)]
    how = f"Write {token} around each call of" if token else "Skip"
    change = f"{how} {gate.title} in {session.title}, {target.span}"
    change += f", for a call of {' or '.join(tools)}" if tools else ""
    exposed = [
        f"{hook.event} {session_label(other, hook)} in {other.title} may see {token} too, and let a call "
        "through, since the shim may not reach it."
        for other, hook in target.readers
        if (other.id, hook) != (session.id, target.hook)
        if hook.form != "shell" or not other.shim_reaches or may_stay_unshimmed(target.context.paths, other)
    ]
    if gate.event.startswith("Task") and not gate.subagent and session.subagents:
        exposed.append("Claude Code 2.1.238 gives a teammate's hooks no id, so there it opens for teammates too.")
    shim = Shim(target.context.paths, rules, list({other.id: other for other, _ in target.readers}.values()))
    return Step(change, lambda: target.entry(kind, token=token), [session.label], [session], shim, exposed)


def _other_readers(target: GateToOpen) -> list[HookDef]:
    """Every other call of a hook that reads the token waits while it is in place, if the shim reaches that hook."""
    for other, hook in target.readers:
        if hook.form != "shell":
            refuse(managed(other, hook))  # The file would open that hook too.
    hooks = {hook.command: hook for other, hook in target.readers if other.shim_reaches and hook.form == "shell"}
    return [hook for command, hook in hooks.items() if command != target.hook.command]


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


def switch_off(
    paths: Paths,
    supervisor: SupervisorConfig,
    hooks: list[tuple[Session, HookDef]],
    everyone: bool,
    seconds: float,
    reason: str,
) -> Step:
    sessions = list({session.id: session for session, _ in hooks}.values())
    switch = "=".join(supervisor.off_switch or ())
    unique = {(hook.event, hook.command, hook.plugin_root): hook for _, hook in hooks}
    rules = [ShimRule("disable" if switch else "bypass", hook, ANY, value=switch) for hook in unique.values()]
    held = [(each, gate) for each, hook in hooks for gate in each.gates if gate.definition == hook and gate.streak]

    def entry() -> Entry:
        session = None if everyone else sessions[0].id
        watched = [watch(each, gate) for each, gate in held]
        return new_entry(
            "disable", session, supervisor.name, seconds, reason, supervisor=supervisor.name, watched=watched
        )

    how = f"Run the hook of {supervisor.name} with {switch}" if switch else f"Skip the hook of {supervisor.name}"
    reach = [session.label for session in sessions if session.alive or not everyone]
    reach += ["Their subagents" + (", and new sessions that run the same hook command" if everyone else "")]
    where = "all sessions" if everyone else sessions[0].title
    return Step(f"{how} in {where}, for {short_duration(seconds)}", entry, reach, sessions, Shim(paths, rules))
