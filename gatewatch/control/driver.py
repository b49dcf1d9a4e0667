"""How gatewatch watches and acts on one client. A subclass adds its collector, and whatever else its client allows.

A driver is made at each start, so the code that acts is imported only when it is used.
"""

import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from gatewatch.agents.agent import Agent
from gatewatch.collectors.base import Collector, HookLog, KnownFormat, Record
from gatewatch.collectors.containers import project_signs
from gatewatch.collectors.standard_input import StandardInput
from gatewatch.config import Config
from gatewatch.control import elsewhere, offers, requests
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.plan import Context, Plan
from gatewatch.control.running_hooks import hook_processes
from gatewatch.control.trial import offers as trial
from gatewatch.errors import GatewatchError
from gatewatch.events import Refused, ToolCall
from gatewatch.model.checks import Check
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Offers
from gatewatch.model.session import Session
from gatewatch.model.setup import GOAL, SHIM_CHECK, HookDef, Setup
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign

if TYPE_CHECKING:
    from gatewatch.control.grants.bypass import GateToOpen
    from gatewatch.control.grants.disable import Switch
    from gatewatch.control.grants.means import Means
    from gatewatch.control.grants.steps import Step
    from gatewatch.control.hook_verdict import HookVerdict


class Driver(ABC):
    formats: ClassVar[Sequence[KnownFormat]] = ()
    has_shim: ClassVar[bool] = False
    replayable_forms: ClassVar[Sequence[str]] = ()
    """The forms of hook that `replay` can run."""
    replayable_events: ClassVar[Sequence[str]] = ()

    def __init__(self, agent: Agent, paths: Paths, config: Config) -> None:
        self.agent, self.paths, self.config = agent, paths, config

    # Watching

    @abstractmethod
    def collector(self, folder: Path) -> Collector: ...

    def collectors(self) -> list[Collector]:
        return [self.collector(folder) for folder in self.paths.folders(self.agent)]

    def stream_collectors(self, files: list[Path], piped: StandardInput | None) -> list[Collector]:
        return []

    def hook_logs(self) -> list[HookLog]:
        return []

    def installed_folders(self) -> Iterable[Path]:
        """Those that gatewatch has written into. The guard looks there whatever the flags say."""
        return ()

    def user_setups(self) -> list[Setup]:
        """Those whose hooks the shim is to know before any session has them. Called for each snapshot."""
        return []

    def keep_up(self, snapshot: Snapshot) -> None:  # noqa: B027
        """Runs for each snapshot, to look after what gatewatch has installed."""

    def follow_up(self, db: sqlite3.Connection, snapshot: Snapshot) -> None:  # noqa: B027
        """Likewise, to settle the audit rows of its actions whose effect shows late."""

    def checks(self, context: Context, project: str) -> Iterator[Check]:
        """For `doctor`."""
        return self.folder_checks(context, project)

    def folder_checks(self, context: Context, project: str) -> Iterator[Check]:
        """Of the hooks of its folders, and of `project`."""
        from gatewatch.control.checks import setup_checks

        for collector in self.collectors():
            yield from setup_checks(context, collector.setup(project, None), project)

    # Deciding

    def add_offers(self, session: Session) -> None:
        session.hook_processes = hook_processes(session)
        session.offers = offers.process_offers(session)  # The other reasons point to these.
        for gate in session.gates:
            gate.offers = trial.gate_offers(session, gate, self.replayable_forms, self.replayable_events)
            gate.offers |= self.gate_offers(session, gate)
        session.offers = self.offers(session) | trial.session_offers(session)

    def offers(self, session: Session) -> Offers:
        holding = session.holding_gates
        held = [self.gate_offers(session, gate) for gate in [gate for gate in holding if gate.streak] or holding]
        no_gate = f"no gate is blocking {session.title}"
        return {
            "bypass": min((each["bypass"] for each in held), default=no_gate),
            "explain": min((each["explain"] for each in held), default=no_gate),
            "end-turn": offers.over(session) or self.out_of_reach(session, "end-turn"),
            "note": offers.over(session) or self.out_of_reach(session, "note"),
            **offers.process_offers(session),
            "resume-background": f"gatewatch starts no {self.agent.title} run again; `resume` gives its command",
            "install": self.out_of_reach(session, "install"),
            "answer": offers.over(session) or self.why_not_answer(session),
        }

    def why_not_answer(self, session: Session) -> str:
        return f"gatewatch cannot answer the prompts of {self.agent.title} yet; answer in the session's own terminal"

    def gate_offers(self, session: Session, gate: Gate) -> Offers:
        hook, unheard = gate.definition, offers.over(session) or self.out_of_reach(session, "note")
        if hook is None or gate.attribution == "unknown":
            unknown = offers.unidentified(session, gate, self.how_to_name(session, gate))
            if gate.hook not in (GOAL, SHIM_CHECK) and self.out_of_reach(session, "bypass"):
                unknown = elsewhere.not_from_here(session, f"the hook of {gate.title} is not known here") or unknown
            return {"bypass": unknown, "bypass-call": unknown, "explain": unheard or unknown}
        bypass = self.why_not_open(session, gate, hook)
        if not bypass and gate.attribution == "inferred":
            bypass = elsewhere.not_from_here(session, f"{gate.label} is only inferred, and is not tried outside it")
        if not bypass and gate.attribution == "inferred" and hook.form not in self.replayable_forms:
            bypass = f"{gate.label} is only inferred and gatewatch cannot try a {hook.form} hook, so it is not opened"
        if not bypass and gate.attribution == "inferred" and gate.event not in self.replayable_events:
            bypass = (
                f"{gate.label} is only inferred, and no transcript holds enough of a {gate.event} call to try it, "
                f"so it is not opened{self.has_shim * '; the log of the shim names a shell hook at its next call'}"
            )
        one_call = bypass or offers.no_single_call(
            gate, hook, self.has_shim and not self.avoids_shim(session, gate, hook)
        )
        return {"bypass": bypass, "bypass-call": one_call, "explain": unheard or offers.managed(session, hook)}

    def avoids_shim(self, session: Session, gate: Gate, hook: HookDef) -> bool:
        """Whether a shell hook is opened by other means.

        The shim keeps a bypass file from other calls by their pids, which a container does not share.
        """
        return is_foreign(session) and bool(self.config.token_of(hook, session.project, gate.hook))

    def shim_surely_runs(self, session: Session, hook: HookDef) -> bool:
        return False

    def why_not_open(self, session: Session, gate: Gate, hook: HookDef) -> str:
        token = self.config.token_of(hook, session.project, gate.hook)
        if reason := offers.managed(session, hook) or elsewhere.unreadable(session):
            return reason
        if hook.skipped:
            return (
                f"the hook in {hook.source} does not run ({hook.skipped}), so whatever refuses under the name "
                f"{gate.label} cannot be traced to a file of yours, and may be your organisation's policy"
            )
        if token and (not os.path.isabs(token) or os.path.isdir(token)):
            return f"the bypass file {token} is a folder or lies in no project; check `bypass_file` in the config"
        return (token and elsewhere.no_token(session, token)) or self.no_means(session, hook, token)

    def no_means(self, session: Session, hook: HookDef, token: str) -> str:
        """Why `bypass_step` has no way to open the hook."""
        unedited = f"{self.unready(session)}, and gatewatch does not edit their hooks"
        return "" if token else f"{unedited}. {offers.without_the_shim(session)}"

    def out_of_reach(self, session: Session, action: str) -> str:
        """Why an action that works at the session's next hook call cannot."""
        return f"{action} cannot work on {session.title}: {self.unready(session)}. {offers.without_the_shim(session)}"

    def unready(self, session: Session) -> str:
        """Why a policy, which installs nothing, cannot act at the session's hook calls."""
        return f"the shim does not reach {session.agent} sessions"

    def awaits_wrapped_hooks(self) -> bool:
        """Whether `wrap` has been run for it, so that a policy may find sessions to act on."""
        return False

    def doubt(self, session: Session) -> str:
        """Why the session may run its hooks where gatewatch has no say, whatever is installed."""
        return self.unready(session)

    def how_to_name(self, session: Session, gate: Gate) -> str:
        """How the operator can find out which hook a gate is."""
        return ""

    # Acting

    def plan(self, context: Context, request: requests.SessionRequest) -> Plan:
        session = session_by_id(context.snapshot, request.session)
        match request:
            case requests.Note(gate=str(key)):
                offers.refuse(offers.over(session) or self.gate_offers(session, gate_by_key(session, key))["explain"])
            case requests.KillHook():
                pass  # Its planner asks of the one process that is meant.
            case _:
                offers.refuse(self.offers(session)[request.action])
        return self.plan_offered(context, session, request)

    def plan_offered(self, context: Context, session: Session, request: requests.SessionRequest) -> Plan:
        """For a request that `offers` allows."""
        from gatewatch.control import processes, terminal

        match request:
            case requests.Resume(prompt=prompt):
                return terminal.plan_resume(context, session, prompt)
            case requests.Attach():
                return terminal.plan_attach(session)
            case requests.Interrupt():
                return processes.plan_interrupt(context, session)
            case requests.Kill():
                return processes.plan_kill(session, self.agent.dir_env)
            case requests.KillHook(pid=pid):
                return processes.plan_kill_hook(context, session, pid)
        raise GatewatchError(f"the driver of {self.agent.title} offers {request.action} and does not plan it")

    def plan_setup(self, context: Context, request: requests.Install | requests.Uninstall) -> Plan | None:
        """None if it has nothing to install."""
        return None

    @staticmethod
    def means(paths: Paths) -> "list[Means]":
        """Its own ways to open a gate. A bypass file works for every client."""
        return []

    def bypass_step(self, target: "GateToOpen") -> "Step":
        return target.by_token_file()

    def switch(self, hook: HookDef) -> "Switch | None":
        """What disables a supervisor's hook at each call. Without one, the hook is bypassed."""
        return None

    def blank_variable(self, file: Path, name: str) -> None:
        """In a settings file that `Setup.env` gave as its source."""
        raise GatewatchError(f"gatewatch does not edit {file}; set {name} to nothing there yourself")

    def hook_input(self, session: Session, gate: Gate, refusal: Refused) -> Record | None:
        """What the gate was given when it refused. None if the transcript does not hold enough."""
        return None

    def replay(
        self, session: Session, gate: Gate, refusal: Refused, call: ToolCall | None
    ) -> "Callable[[HookDef], HookVerdict] | None":
        """What runs a hook on the refused call as the client would. None if the transcript does not hold enough."""
        return None

    def hook_environment(self, session: Session, hook: HookDef) -> dict[str, str]:
        """That in which `replay` runs it."""
        return {}

    def container_signs(self, folder: Path, projects: Iterable[str]) -> Iterator[str]:
        return project_signs(folder, projects)
