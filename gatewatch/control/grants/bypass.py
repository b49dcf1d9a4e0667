"""Opens one gate in one session, by the narrowest means that reaches it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gatewatch.control.grants.effect import watch
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.open_close import new_entry
from gatewatch.control.grants.proof import prepare_proof
from gatewatch.control.grants.refused_call import RefusedCall, refused_call
from gatewatch.control.grants.steps import Step, plan_steps
from gatewatch.control.grants.token_file import TokenFile
from gatewatch.control.grants.token_readers import Readers, readers
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.offers import managed, refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import check_duration
from gatewatch.detect.gate_names import session_label
from gatewatch.errors import GatewatchError
from gatewatch.hook_events import HOOK_EVENTS, holds
from gatewatch.masking.tool_input import hides_code
from gatewatch.model.gate import Gate
from gatewatch.model.grants import DEFAULT_SECONDS, RELOAD, Kind
from gatewatch.model.session import Session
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
    refused: RefusedCall | None = None
    only_call: bool = False

    @property
    def span(self) -> str:
        once = "for that call alone, once, within" if self.only_call else "once, within"
        return f"{once if self.once else 'for'} {short_duration(self.seconds)}"

    def entry(self, kind: Kind, sharers: Sequence[Session] = (), **details: object) -> Entry:
        only = self.refused.case if self.refused and self.only_call else None
        watched = watch(self.session, self.gate, only.call if only else None)
        entry = new_entry(
            kind, self.session.id, self.gate.title, self.seconds, self.reason, once=self.once,
            supervisor=self.supervisor, watched=[watched], **details,
        )  # fmt: skip
        entry.grant.others = tuple(other.id for other in sharers if other.id != self.session.id)
        entry.grant.call = only.words if only else ""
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
        hooks = (
            pair for pair in self.readers if (pair[1].event, pair[1].command) != (self.hook.event, self.hook.command)
        )
        others = sorted({f"{hook.event} {session_label(other, hook)}" for other, hook in hooks})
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
    if any(finding.diagnosis == "guarding" and finding.gates[:1] == [gate.key] for finding in session.findings):
        what = "a call that it refused" if target.only_call else "what it refuses"
        step.warnings.append(f"{gate.label} looks like a working guard, and this lets through {what}.")
    if target.refused and target.refused.case.call and not target.only_call:
        which = "The next call of that tool passes, even if it is not" if target.once else "Every call passes, not only"
        step.warnings.insert(0, f"{which} the one shown.")
    if target.refused and hides_code(target.refused.tool_input):
        step.warnings.append("What is masked in the command holds shell syntax, so it may run more than is shown.")
    if gate.rule and not target.only_call:
        step.warnings.append(f"This opens every {gate.event} rule of {gate.hook_label}, and not only {gate.rule}.")
    if (event := HOOK_EVENTS.get(hook.event)) and event.after_bypass and not target.token:
        step.warnings.append(event.after_bypass)
    if not session.alive or session.state == "idle":
        again = "repeat what was refused" if holds(hook.event) in ("prompt", "other") else "`resume` it"
        rests = "is idle" if session.alive else "has ended"
        step.warnings.append(f"{session.title} {rests}, so nothing changes until you {again}.")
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
    only_call: bool = False,
    refusals: Sequence[str] = (),
) -> Plan:
    """The arguments are those of `requests.Bypass`."""
    check_duration(seconds)
    found: list[GateToOpen] = []
    for session_id, key in dict.fromkeys(targets):
        session = session_by_id(context.snapshot, session_id)
        gate = gate_by_key(session, key)
        driver = context.driver(session)
        refuse(driver.gate_offers(session, gate)["bypass-call" if only_call else "bypass"])
        assert gate.definition
        refused = refused_call(driver, session, gate, refusals) if gate.blocks and context.by_operator else None
        terms = (seconds, once or only_call, reason)
        found.append(GateToOpen(context, session, gate, gate.definition, *terms, refused=refused, only_call=only_call))
    if not found:
        raise GatewatchError("there is no gate to bypass")
    gates = ", ".join(dict.fromkeys(target.gate.title for target in found))
    titles = list({target.session.id: target.session.title for target in found}.values())
    what = f"{gates} in {titles[0] if len(titles) == 1 else plural(len(titles), 'session')}"
    steps = distinct([bypass_step(target) for target in found])
    message = f"Granted a bypass of {what}, {found[0].span}."
    plan = plan_steps(context, "bypass", f"Bypass {what}", steps, target=gates, reason=reason, message=message)
    return replace(
        plan, calls={each.refused.case.refusal.id: each.refused.in_words() for each in found if each.refused}
    )
