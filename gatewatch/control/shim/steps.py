"""The grants that open a gate through the shim."""

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.grants.bypass import GateToOpen
from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.grants.steps import Step
from gatewatch.control.grants.token_file import token_key
from gatewatch.control.offers import managed, refuse
from gatewatch.control.shim.hook_list import spellings
from gatewatch.control.shim.means import Shim
from gatewatch.control.shim.rules import ANY, KEEP_CLEAR, ShimRule
from gatewatch.detect.gate_names import session_label
from gatewatch.hook_events import is_per_tool
from gatewatch.model.grants import Kind
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.times import short_duration


def through_shim(target: GateToOpen, means: type[Shim], caller: str, call: bytes = b"") -> Step:
    """`caller` and `call` are as in a `ShimRule`."""
    context, session, gate, token = target.context, target.session, target.gate, target.token
    # A call that the gate would pass anyway must not use up a single pass.
    tools = tuple(gate.tools) if target.once and is_per_tool(gate.event) and not target.only_call else ()
    kind: Kind = "token" if token else "bypass"
    uses, key = "once" if target.once else "many", token and token_key(token)
    rules = [ShimRule(kind, target.hook, caller, tools, uses=uses, value=token, extra=key, call=call)]
    rules += [ShimRule(KEEP_CLEAR, hook, value=token, extra=key) for hook in _other_readers(target)]
    how = f"Write {token} around each call of" if token else "Skip"
    change = f"{how} {gate.title} in {session.title}, {target.span}"
    change += f", for a call of {' or '.join(tools)}" if tools else ""
    exposed = [
        f"{hook.event} {session_label(other, hook)} in {other.title} may see {token} too, and let a call "
        "through, since the shim may not reach it."
        for other, hook in target.readers
        if (other.id, hook) != (session.id, target.hook) and not context.driver(other).shim_surely_runs(other, hook)
    ]
    shim = means(context.paths, rules, list({other.id: other for other, _ in target.readers}.values()))
    return Step(change, lambda: target.entry(kind, token=token), [session.label], [session], shim, exposed)


def _other_readers(target: GateToOpen) -> list[HookDef]:
    """Every other call of a hook that reads the token waits while it is in place, if the shim reaches that hook."""
    hooks: dict[tuple[str, ...], HookDef] = {}
    for other, hook in target.readers:
        if hook.form == "shell" and (other.shim_reaches or hook.wrapper):
            hooks[tuple(spellings(hook))] = hook
        else:
            refuse(managed(other, hook))  # The file would open that hook too.
    return [hook for lines, hook in hooks.items() if list(lines) != spellings(target.hook)]


def switch_off(
    means: type[Shim],
    paths: Paths,
    supervisor: SupervisorConfig,
    hooks: list[tuple[Session, HookDef]],
    everyone: bool,
    seconds: float,
    reason: str,
) -> Step:
    sessions = list({session.id: session for session, _ in hooks}.values())
    switch = "=".join(supervisor.off_switch or ())
    unique = {(hook.event, *spellings(hook), hook.plugin_root): hook for _, hook in hooks}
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
    return Step(f"{how} in {where}, for {short_duration(seconds)}", entry, reach, sessions, means(paths, rules))
