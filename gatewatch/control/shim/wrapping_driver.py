"""The driver of a client that has no shell prefix. The shim reaches those of its hooks that the user has wrapped."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from gatewatch.collectors.wrapping import wrapper_named, wrapper_path
from gatewatch.control import offers, requests
from gatewatch.control.driver import Driver
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim.carriers import carriers, no_carrier, turn_must_go_on
from gatewatch.control.shim.dialect import Ability, Dialect
from gatewatch.control.shim.hook_list import twins_of
from gatewatch.control.shim.wrap_files import can_hand_over
from gatewatch.detect.ways_out import or_stop
from gatewatch.hook_events import is_per_tool
from gatewatch.model.checks import Check
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Offers
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign

if TYPE_CHECKING:
    from gatewatch.control.grants.bypass import GateToOpen
    from gatewatch.control.grants.disable import Switch
    from gatewatch.control.grants.means import Means
    from gatewatch.control.grants.steps import Step


class WrappingDriver(Driver):
    dialect: ClassVar[Dialect]

    def this_turn(self, session: Session) -> str:
        """As `gw_in_turn` in the dialect's script knows it. Empty if it cannot be told."""
        return ""

    def turn_to_end(self, session: Session) -> str:
        return self.this_turn(session)

    # Which hooks the shim reaches

    @cached_property
    def wrapper(self) -> Path:
        return wrapper_path(self.paths.data_dir, self.agent.name)

    @property
    def _command(self) -> str:
        return f"`gatewatch wrap {self.agent.name}`"

    def is_wrapped(self, hook: HookDef) -> bool:
        return bool(hook.wrapper) and wrapper_named(hook.wrapper, self.paths.home) == str(self.wrapper)

    def why_not_wrap(self, hook: HookDef) -> str:
        if hook.scope == "managed":
            return "it is managed policy, which gatewatch never bypasses"
        return "" if hook.form == "shell" else f"the shim does not reach {hook.form} hooks"

    def _can_wrap(self, session: Session) -> bool:
        hooks = [hook for hook in session.setup.hooks if not self.why_not_wrap(hook)]
        return not is_foreign(session) and any(not self.is_wrapped(hook) or twins_of(hook, hooks) for hook in hooks)

    def _unwrapped(self, session: Session) -> str:
        how = f"; {self._command} prints the lines to paste" * self._can_wrap(session)
        return f"{super().unready(session)} except through a wrapped hook, and their hooks are never edited{how}"

    def unreached(self, session: Session, hook: HookDef) -> str:
        if is_foreign(session):
            return f"the shim does not reach {session.agent} sessions in a container"
        if reason := self.why_not_wrap(hook):
            return reason
        if not self.is_wrapped(hook):
            return self._unwrapped(session)
        if twin := next((other for other in twins_of(hook, session.setup.hooks) if other.wrapper), None):
            return (
                f"the shim would open another hook too, which has the same line in {twin.source}; {self._command} "
                "prints lines that tell them apart"
            )
        if _predates(session, hook):
            return (
                f"{session.title} loaded its hooks before {hook.source} last changed, and no call of this one has "
                "reached the shim; resume the session so that it takes the change up"
            )
        return ""

    def shim_surely_runs(self, session: Session, hook: HookDef) -> bool:
        return not self.unreached(session, hook) and self.awaits_wrapped_hooks()

    def _opens(self, session: Session, hook: HookDef) -> bool:
        return hook.event in self.dialect.events_that("opens") and not self.unreached(session, hook)

    def carriers(self, session: Session, *abilities: Ability) -> list[HookDef]:
        events = [event for ability in abilities for event in self.dialect.events_that(ability)]
        hooks = carriers(self.paths, session, events)
        return [hook for hook in hooks if hook.wrapper and not self.unreached(session, hook)]

    def _none_reached(self, session: Session) -> str:
        wrapped = [hook for hook in session.setup.hooks if hook.wrapper]
        reasons = [hook.skipped and f"its wrapped hook does not run: {hook.skipped}" for hook in wrapped]
        reasons = [reason or self.unreached(session, hook) for reason, hook in zip(reasons, wrapped, strict=True)]
        return min(reasons, default=self._unwrapped(session))

    def awaits_wrapped_hooks(self) -> bool:
        return can_hand_over(self.paths, self.agent.name)

    def unready(self, session: Session) -> str:
        lost = "" if self.awaits_wrapped_hooks() else f"the shim is not installed; run {self._command}"
        return self._none_reached(session) or lost

    def out_of_reach(self, session: Session, action: str) -> str:
        if action == "install":
            return self._unwrapped(session)
        return super().out_of_reach(session, action) if self._none_reached(session) else ""

    # Watching

    def checks(self, context: Context, project: str) -> Iterator[Check]:
        from gatewatch.control.shim.wrap_checks import wrap_checks

        yield from super().checks(context, project)
        yield from wrap_checks(context, self, project)

    # Deciding

    def offers(self, session: Session) -> Offers:
        found = super().offers(session)
        found["end-turn"] = found["end-turn"] or turn_must_go_on(session) or self.why_not_end_turn(session)
        found["note"] = found["note"] or ("" if self._note_carriers(session) else no_carrier(session))
        found["wrap"] = "" if self._can_wrap(session) else f"no hook of {session.title} is left to wrap here"
        return found

    def _note_carriers(self, session: Session) -> list[HookDef]:
        return self.carriers(session, "hears", "explains")

    def why_not_end_turn(self, session: Session) -> str:
        if self.carriers(session, "ends"):
            return ""
        events = " or ".join(self.dialect.events_that("ends"))
        return f"{session.title} has no wrapped {events} hook to end its turn; let it finish{or_stop(session)}"

    def gate_offers(self, session: Session, gate: Gate) -> Offers:
        found, hook = super().gate_offers(session, gate), gate.definition
        if hook is None:
            return found
        if not found["bypass"] and is_per_tool(hook.event) and self._opens(session, hook):
            found["bypass-call"] = (
                f"the shim cannot tell one call of {self.agent.title} from another; `--once` lets the next call of "
                "that tool through"
            )
        if not found["explain"] and hook not in self.carriers(session, "explains"):
            found["explain"] = self.unreached(session, hook) or no_carrier(session)
        return found

    def no_means(self, session: Session, hook: HookDef, token: str) -> str:
        if token or self._opens(session, hook):
            return ""
        if cause := self.unreached(session, hook):
            return f"{cause}. {offers.without_the_shim(session)}"
        return (
            f"skipping a {hook.event} hook is not known to release {self.agent.title}. Mend the hook, or give it a "
            f"`bypass_file` in a [[gate]] block{or_stop(session)}"
        )

    def how_to_name(self, session: Session, gate: Gate) -> str:
        if self._can_wrap(session):
            return f"the shim's log names a hook that is wrapped; see {self._command}"
        return "" if self._none_reached(session) else "if you know which it is, give it with --gate"

    # Acting

    def plan_offered(self, context: Context, session: Session, request: requests.SessionRequest) -> Plan:
        from gatewatch.control.shim import turns
        from gatewatch.control.shim.wrapped_means import WrappedShim

        def by(hooks: list[HookDef], turn: str) -> turns.Carriage:
            return turns.Carriage(WrappedShim, hooks, turn, self.dialect.tells_subagents)

        match request:
            case requests.EndTurn(reason=reason):
                ending = by(self.carriers(session, "ends"), self.turn_to_end(session))
                offers.refuse("" if ending.turn else f"the turn of {session.title} cannot be told from its next one")
                return turns.plan_end_turn(context, session, reason, ending)
            case requests.Note(text=text, gate=gate):
                heard = by(self._note_carriers(session), self.this_turn(session))
                return turns.plan_note(context, session, text, gate, heard)
        return super().plan_offered(context, session, request)

    @staticmethod
    def means(paths: Paths) -> "list[Means]":
        from gatewatch.control.shim.wrapped_means import WrappedShim

        return [WrappedShim(paths)]

    def bypass_step(self, target: "GateToOpen") -> "Step":
        from gatewatch.control.shim.steps import through_shim
        from gatewatch.control.shim.wrapped_means import WrappedShim

        if not self._opens(target.session, target.hook):
            return super().bypass_step(target)
        tells = self.dialect.tells_subagents
        step = through_shim(target, WrappedShim, (target.gate.subagent or "") if tells else "")
        if not tells and is_per_tool(target.hook.event):
            step.reach.append(f"Its subagents too, whose calls {self.agent.title} gives as the session's own")
        return step

    def switch(self, hook: HookDef) -> "Switch | None":
        from gatewatch.control.shim.wrapped_means import switch_off

        return switch_off if self.is_wrapped(hook) and hook.event in self.dialect.events_that("opens") else None


def _predates(session: Session, hook: HookDef) -> bool:
    """A client keeps the hooks that it loaded. A logged call settles it."""
    if not session.alive or any(gate.definition == hook and gate.through_shim for gate in session.gates):
        return False
    process = session.process
    # The system gives a process's start up to a second early.
    loaded = max(session.started, process.started if process and not process.shared else 0.0) + 1
    with suppress(OSError):
        return os.path.getmtime(hook.source) > loaded
    return False
