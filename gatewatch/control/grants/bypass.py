"""Opens one gate in one session, by the narrowest means that reaches it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatewatch.agents.claude.removal import prepare_removal
from gatewatch.agents.claude.shim.rules import KEEP_CLEAR, ShimRule
from gatewatch.agents.claude.shim.running_calls import may_stay_unshimmed
from gatewatch.agents.claude.shim.status import veto_warning, without_the_shim
from gatewatch.control.grants import token_file
from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import check_duration, new_entry
from gatewatch.control.grants.proof import prepare_proof
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.grants.token_readers import Readers, readers, token_path
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.plan import Context, Plan
from gatewatch.detect.attribution import definitions_named
from gatewatch.detect.labels import hook_label
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.grants import DEFAULT_SECONDS, RELOAD, Kind
from gatewatch.model.session import Gate, Session
from gatewatch.model.setup import SHIM_CHECK, HookDef
from gatewatch.system import git_files
from gatewatch.text import plural
from gatewatch.times import short_duration

_TIMER_PROMISE = (
    "The shim cannot do this, so a detached timer undoes it. If that timer is killed or the machine restarts, "
    "the gate stays open until gatewatch next starts. The calls that it lets through are not listed in the audit."
)


@dataclass(frozen=True)
class Request:
    context: Context
    session: Session
    gate: Gate
    hook: HookDef
    seconds: float
    once: bool
    reason: str
    supervisor: str = ""

    @property
    def span(self) -> str:
        return f"{'once, within' if self.once else 'for'} {short_duration(self.seconds)}"

    def entry(self, kind: Kind, sharers: Sequence[Session] = (), **details: object) -> Entry:
        entry = new_entry(
            kind, self.session.id, self.gate.title, self.seconds, self.reason, once=self.once,
            supervisor=self.supervisor, watched=[watch(self.session, self.gate)], **details,
        )  # fmt: skip
        entry.grant.others = tuple(other.id for other in sharers if other.id != self.session.id)
        return entry


def is_managed(session: Session, hook: HookDef) -> bool:
    """The shim cannot tell a hook from a managed one that has the same command."""
    same = (other for other in session.setup.hooks if (other.event, other.command) == (hook.event, hook.command))
    return hook.scope == "managed" or any(other.scope == "managed" for other in same)


def refuse_managed(session: Session, hook: HookDef | None) -> None:
    if hook and is_managed(session, hook):
        why = f" (managed settings enable its plugin, {hook.plugin})" if hook.plugin and hook.scope == "managed" else ""
        raise GatewatchError(
            f"{mask(hook.command)} on {hook.event} is a managed-policy hook{why}, which gatewatch never bypasses; "
            "ask the policy's owner to mend it, or `interrupt` the session"
        )


def refuse_untraced(session: Session, gate: Gate) -> None:
    """Policy also comes from a server or from device management, and gatewatch cannot read those."""
    if gate.hook == SHIM_CHECK:
        raise GatewatchError(
            f"that gate is gatewatch's own check: the shim cannot run where {session.title} does, so none of its "
            "shell hooks can. Run `gatewatch install`, or mount the shim's folder there, or run `gatewatch uninstall`"
        )
    named = gate.hook and gate.hook != "/goal" and gate.attribution != "unknown"
    # A lone namesake that did not become the gate's definition has been ruled out.
    namesakes = definitions_named(session.setup.hooks, gate.event, gate.hook or "")
    if named and gate.definition is None and len(namesakes) < 2:
        raise GatewatchError(
            f"{gate.title} cannot be traced to a file of yours, so it may be your organisation's policy, which "
            f"gatewatch never bypasses; ask whoever set it up to mend it, or `interrupt` the session{_unseen(session)}"
        )


def _unseen(session: Session) -> str:
    return f". gatewatch cannot see {'; '.join(session.setup.unseen)}" if session.setup.unseen else ""


def _how_to_name(suspects: list[HookDef]) -> str:
    by_log = "run `gatewatch install`: the shim's log will name it at its next call"
    unlogged = sum(hook.form != "shell" for hook in suspects)
    if not unlogged:
        return f"{by_log}. If you know which it is, give it with --gate"
    by_hand = "no log names a hook that the shim cannot reach, so if you know which it is, give it with --gate"
    return by_hand if unlogged == len(suspects) else f"{by_log} if it is a shell hook; {by_hand}"


def hook_of(session: Session, gate: Gate) -> HookDef:
    """The one hook behind a gate. Raises where that is not certain."""
    if gate.definition and gate.attribution != "unknown":
        return gate.definition
    if gate.hook == "/goal":
        raise GatewatchError("that gate is the session's own /goal; attach and type `/goal clear`")
    refuse_untraced(session, gate)
    named = definitions_named(session.setup.hooks, gate.event, gate.hook) if gate.hook else []
    suspects = named or [hook for hook in session.setup.hooks if hook.event == gate.event and not hook.skipped]
    fix = _how_to_name(suspects) if session.shim_reaches else ""
    listed = "".join(
        f"\n  {mask(hook.resolved)}  ({'managed, ' * is_managed(session, hook)}in {hook.source})" for hook in suspects
    )
    raise GatewatchError(
        f"it is unknown which hook is the {gate.event} gate of {session.title}, and gatewatch opens no gate on a "
        f"guess{'; ' if fix else ''}{fix}{_unseen(session)}{'. It may be:' if listed else ''}{listed}"
    )


def token_of(context: Context, session: Session, gate: Gate, hook: HookDef) -> str:
    token = token_path(context, session, hook, gate.hook)
    if token and (not os.path.isabs(token) or os.path.isdir(token)):
        raise GatewatchError(f"the bypass file {token} is a folder or lies in no project; check `token` in the config")
    return token


def _through_shim(request: Request, token: str, found: Readers) -> Step:
    session, gate = request.session, request.gate
    # A call that the gate would pass anyway must not use up a single pass.
    tools = tuple(gate.tools) if request.once and session.shim_reaches and gate.event == "PreToolUse" else ()
    kind: Kind = "token" if token else "bypass"
    rule = ShimRule(
        kind, request.hook, gate.subagent or "", tools, uses="once" if request.once else "many",
        value=token, extra=token_file.token_key(token) if token else "",
    )  # fmt: skip
    how = f"Write {token} around each call of" if token else "Skip"
    change = f"{how} {gate.title} in {session.title}, {request.span}"
    change += f", for a call of {' or '.join(tools)}" if tools else ""
    step = Step(change, lambda: request.entry(kind, token=token), [session.label], [session], [rule])
    return _kept_from_others(request, step, token, found) if token else step


def _kept_from_others(request: Request, step: Step, token: str, found: Readers) -> Step:
    """Every other call of a hook that reads the token waits while it is in place, if the shim reaches that hook."""
    hooks = {hook.command: hook for session, hook in found if session.shim_reaches and hook.form == "shell"}
    hooks.pop(request.hook.command, None)
    rules = [ShimRule(KEEP_CLEAR, hook, value=token, extra=token_file.token_key(token)) for hook in hooks.values()]
    exposed = [
        f"{hook.event} {hook_label(mask(hook.command))} in {session.title} may see {token} too, and let a call "
        "through, since the shim may not reach it."
        for session, hook in found
        if (session.id, hook) != (request.session.id, request.hook)
        if hook.form != "shell" or may_stay_unshimmed(request.context.paths, session)
    ]
    sessions = list({session.id: session for session, _ in found}.values())
    return replace(step, rules=[*step.rules, *rules], warnings=exposed, reading_sessions=sessions)


def _sharers(request: Request) -> list[Session]:
    """The live sessions that run the same hook from the same file."""
    hook = request.hook
    return [
        other
        for other in request.context.snapshot.sessions
        if other.id == request.session.id
        or (other.alive and any((own.source, own.command) == (hook.source, hook.command) for own in other.setup.hooks))
    ]


def _by_token_file(request: Request, token: str, found: Readers) -> Step:
    sessions = list({session.id: session for session in (request.session, *(each for each, _ in found))}.values())
    granted = (request.hook.event, request.hook.command)
    others = {
        f"{hook.event} {hook_label(mask(hook.command))}" for _, hook in found if (hook.event, hook.command) != granted
    }
    warnings = [_TIMER_PROMISE, *(f"It opens {name} too, which looks at the same file." for name in sorted(others))]
    if git_files.could_be_added(token):
        warnings.append(f"git does not ignore {token}, so a commit made meanwhile can keep it after the grant's end.")
    return Step(
        f"Write {token} {request.span}, to open {request.gate.title}",
        lambda: request.entry("token", sessions, through_shim=False, token=token),
        [*(each.label for each in sessions), f"Any other session whose gate looks at {token}"],
        sessions,
        warnings=warnings,
    )


def _by_removal(request: Request) -> Step:
    hook, session = request.hook, request.session
    if hook.scope not in ("user", "project", "local"):
        origin = f"the plugin {hook.plugin}" if hook.plugin else hook.source
        raise GatewatchError(
            f"the shim cannot reach {hook.form} hooks, and a running client does not reload hooks from {origin}; "
            "mend the hook, or give it a `token` in a [[gate]] block, or `interrupt` and `resume` the session"
        )
    removal, sessions = prepare_removal(hook), _sharers(request)
    warnings = [_TIMER_PROMISE]
    if git_files.is_tracked(hook.source):
        warnings.append(
            f"{hook.source} is tracked by git. A commit or a stash made meanwhile keeps the hook out after the grant "
            "has ended. gatewatch checks for that for 7 days."
        )
    if veto := veto_warning(session):
        warnings.append(f"In {session.title}, {veto}, and its undoing too.")
    return Step(
        f"Take the {hook.form} hook {request.gate.title} out of {hook.source} {request.span}, after a backup",
        lambda: request.entry("removal", sessions, through_shim=False, removal=removal),
        [
            *(each.label for each in sessions),
            f"Subagents too, and any session that starts with {hook.source} meanwhile",
        ],
        sessions,
        warnings=warnings,
    )


def _refuse_if_a_rival_is_out(request: Request) -> None:
    """A hook that is out of its file may have caused the blocks that now seem to be this one's."""
    for grant in request.context.snapshot.grants:
        rival = grant.kind == "removal" and grant.label.startswith(f"{request.gate.event} ")
        if rival and grant.reaches(request.session.id) and request.gate.last_block < grant.created + RELOAD:
            raise GatewatchError(
                f"{grant.label} is bypassed already and may have caused those blocks, so they are no reason to open "
                f"{request.gate.label}; wait until it blocks again"
            )


def bypass_step(request: Request) -> Step:
    session, gate, hook = request.session, request.gate, request.hook
    inferred = gate.attribution == "inferred" and not request.supervisor
    if inferred:
        _refuse_if_a_rival_is_out(request)
    refuse_managed(session, hook)
    if hook.skipped:
        raise GatewatchError(
            f"the hook in {hook.source} does not run ({hook.skipped}), so whatever refuses under the name "
            f"{gate.label} cannot be traced to a file of yours, and may be your organisation's policy"
        )
    token = token_of(request.context, session, gate, hook)
    found = readers(request.context, session, hook, token) if token else []
    for other, reader in found:
        if not (session.shim_reaches and hook.form == reader.form == "shell"):
            refuse_managed(other, reader)  # The file would open that hook too.
    if session.shim_reaches and hook.form == "shell":
        step = _through_shim(request, token, found)
    elif not token and not session.shim_reaches:
        raise GatewatchError(
            f"the shim does not reach {session.agent} sessions, and their hooks are never edited, since the client "
            f"would then skip them silently. {without_the_shim(session)}"
        )
    elif request.once:
        raise GatewatchError(f"only the shim can count calls, and it does not reach {gate.title}; use --for 30s")
    else:
        step = _by_token_file(request, token, found) if token else _by_removal(request)
    if inferred:
        step = replace(step, prove=prepare_proof(request.context, session, gate, hook))
        step.warnings.append(
            f"{gate.label} is inferred, since nothing names it. It is first run once on the refused call, with its "
            "usual side effects, and opened only if it gives this refusal. The tool does not run."
        )
    if not session.alive or session.state == "idle":
        step.warnings.append(f"{session.title} is not working, so nothing changes until you `resume` it.")
    return step


def distinct(steps: list[Step]) -> list[Step]:
    """A change to a file serves every session that reads it, so it is made once."""
    return list({(step.change, step.sessions[0].id if step.rules else ""): step for step in steps}.values())


def plan_bypass(
    context: Context,
    targets: list[tuple[str, str]],
    *,
    seconds: float = DEFAULT_SECONDS,
    once: bool = False,
    reason: str = "",
) -> Plan:
    """`targets` are session ids with gate keys."""
    check_duration(seconds)
    requests = []
    for session_id, key in dict.fromkeys(targets):
        session = session_by_id(context.snapshot, session_id)
        gate = gate_by_key(session, key)
        requests.append(Request(context, session, gate, hook_of(session, gate), seconds, once, reason))
    if not requests:
        raise GatewatchError("there is no gate to bypass")
    gates = ", ".join(dict.fromkeys(request.gate.title for request in requests))
    titles = list({request.session.id: request.session.title for request in requests}.values())
    what = f"{gates} in {titles[0] if len(titles) == 1 else plural(len(titles), 'session')}"
    steps = distinct([bypass_step(request) for request in requests])
    message = f"Granted a bypass of {what}, {requests[0].span}."
    return plan_steps(context, "bypass", f"Bypass {what}", steps, target=gates, reason=reason, message=message)
