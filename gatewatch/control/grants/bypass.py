"""Opens one gate in one session, by the narrowest means that reaches it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.grants.proof import prepare_proof
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.grants.token_file import TokenFile
from gatewatch.control.grants.token_readers import Readers, readers
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.offers import managed, refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import check_duration
from gatewatch.detect.labels import hook_label
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.grants import DEFAULT_SECONDS, RELOAD, Kind
from gatewatch.model.session import Gate, Session
from gatewatch.model.setup import HookDef
from gatewatch.system import git_files
from gatewatch.text import plural
from gatewatch.times import short_duration

TIMER_PROMISE = (
    "The shim cannot do this, so a detached timer undoes it. If that timer is killed or the machine restarts, "
    "the gate stays open until gatewatch next starts. The calls that it lets through are not listed in the audit."
)


@dataclass(frozen=True)
class GateToOpen:
    """One gate to open, on what terms."""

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

    @cached_property
    def token(self) -> str:
        return self.context.config.token_of(self.hook, self.session.project, self.gate.hook)

    @cached_property
    def readers(self) -> Readers:
        return readers(self.context, self.session, self.hook, self.token) if self.token else []

    def refuse_once(self) -> None:
        if self.once:
            raise GatewatchError(
                f"only the shim can count calls, and it does not reach {self.gate.title}; use --for 30s"
            )

    def by_token_file(self) -> Step:
        token = self.token
        for other, reader in self.readers:
            refuse(managed(other, reader))  # The file would open that hook too.
        self.refuse_once()
        sessions = list({each.id: each for each in (self.session, *(each for each, _ in self.readers))}.values())
        hooks = (hook for _, hook in self.readers if (hook.event, hook.command) != (self.hook.event, self.hook.command))
        others = sorted({f"{hook.event} {hook_label(mask(hook.command))}" for hook in hooks})
        warnings = [TIMER_PROMISE, *(f"It opens {name} too, which looks at the same file." for name in others)]
        if git_files.could_be_added(token):
            warnings.append(
                f"git does not ignore {token}, so a commit made meanwhile can keep it after the grant's end."
            )
        return Step(
            f"Write {token} {self.span}, to open {self.gate.title}",
            lambda: self.entry("token", sessions, through_shim=False, token=token),
            [*(each.label for each in sessions), f"Any other session whose gate looks at {token}"],
            sessions,
            TokenFile(self.context.paths),
            warnings,
        )


def _refuse_if_a_rival_is_out(target: GateToOpen) -> None:
    """A hook that is out of its file may have caused the blocks that now seem to be this one's."""
    for grant in target.context.snapshot.grants:
        rival = grant.kind == "removal" and grant.label.startswith(f"{target.gate.event} ")
        if rival and grant.reaches(target.session.id) and target.gate.last_block < grant.created + RELOAD:
            raise GatewatchError(
                f"{grant.label} is bypassed already and may have caused those blocks, so they are no reason to open "
                f"{target.gate.label}; wait until it blocks again"
            )


def bypass_step(target: GateToOpen) -> Step:
    """For a hook that its driver's `why_not_open` allows."""
    session, gate, hook = target.session, target.gate, target.hook
    inferred = gate.attribution == "inferred" and not target.supervisor
    if inferred:
        _refuse_if_a_rival_is_out(target)
    step = target.context.driver(session).bypass_step(target)
    if inferred:
        step = replace(step, prove=prepare_proof(target.context, session, gate, hook))
        step.warnings.append(
            f"{gate.label} is inferred, since nothing names it. It is first run once on the refused call, with its "
            "usual side effects, and opened only if it gives this refusal. The tool does not run."
        )
    if not session.alive or session.state == "idle":
        step.warnings.append(f"{session.title} is not working, so nothing changes until you `resume` it.")
    return step


def distinct(steps: list[Step]) -> list[Step]:
    """A change to a file serves every session that reads it, so it is made once."""
    return list({(step.change, step.sessions[0].id if step.means.sees_calls else ""): step for step in steps}.values())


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
    found: list[GateToOpen] = []
    for session_id, key in dict.fromkeys(targets):
        session = session_by_id(context.snapshot, session_id)
        gate = gate_by_key(session, key)
        refuse(context.driver(session).gate_offers(session, gate)["bypass"])
        assert gate.definition
        found.append(GateToOpen(context, session, gate, gate.definition, seconds, once, reason))
    if not found:
        raise GatewatchError("there is no gate to bypass")
    gates = ", ".join(dict.fromkeys(target.gate.title for target in found))
    titles = list({target.session.id: target.session.title for target in found}.values())
    what = f"{gates} in {titles[0] if len(titles) == 1 else plural(len(titles), 'session')}"
    steps = distinct([bypass_step(target) for target in found])
    message = f"Granted a bypass of {what}, {found[0].span}."
    return plan_steps(context, "bypass", f"Bypass {what}", steps, target=gates, reason=reason, message=message)
