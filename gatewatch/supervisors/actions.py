"""Plans for restarting a supervisor, switching it on again, and making a service of it."""

import shlex
import time
from pathlib import Path

from gatewatch.agents.registry import drivers
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.grants.revoke import plan_revoke
from gatewatch.control.lookup import find_supervisor
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.supervisors import Start, Supervisor
from gatewatch.supervisors import identity
from gatewatch.supervisors.commands import working_folder
from gatewatch.supervisors.probes import ProbeResult
from gatewatch.supervisors.restart import Restarter, in_the_way, record
from gatewatch.supervisors.service import log_path, obstacle, service_for, unit_of
from gatewatch.supervisors.switches import LeftOn, Switches
from gatewatch.system import service_units


def _state(context: Context, name: str) -> Supervisor:
    found = (supervisor for supervisor in context.snapshot.supervisors if supervisor.name == name)
    return next(found, Supervisor(name, "unknown", 0.0))


def _reach(state: Supervisor) -> list[str]:
    return [f"{row.title} ({row.status})" for row in state.sessions] or ["No session is under its gate now"]


def _stops(context: Context, config: SupervisorConfig, state: Supervisor) -> list[str]:
    reading = ProbeResult(state.health, state.detail, state.pid, state.pid_started)
    stops = [f"Stop {mask(identity.describe(process))}" for process in in_the_way(context, config, reading)]
    if config.stop and not state.unit and (state.health != "down" or state.pid):
        return [f"Run `{mask(config.stop)}`", *(f"{stop}, if it is still there" for stop in stops)]
    return stops


def _outcome(name: str, start: Start) -> Outcome:
    if start.result == "failed":
        output = "\n".join(f"  {line}" for line in start.output.splitlines())
        raise GatewatchError(f"{name} did not start: {start.reason}" + (f"\nIts output:\n{output}" if output else ""))
    if start.result == "skipped":
        return Outcome(f"{name} was left alone: {start.reason}.")
    return Outcome(f"{name} is running: {start.reason}.")


def _plan_failing(config: SupervisorConfig, state: Supervisor, cause: str, reason: str) -> Plan:
    """The log keeps the reason for each failed start, but only a restart that is authorised may write there."""

    def apply(now: Context) -> Outcome:
        record(now, config, Start(time.time(), "failed", cause))
        raise GatewatchError(f"{config.name} cannot be started: {cause}")

    return Plan(
        action="supervisor-restart",
        title=f"Restart {config.name}, which cannot be started",
        changes=["None, except that its log gets the failed try"],
        reach=_reach(state),
        apply=apply,
        warnings=[f"It will fail: {cause}."],
        sessions=[*state.blocked, *state.gave_up],
        target=config.name,
        reason=reason,
    )


def plan_restart(context: Context, name: str, *, force: bool = False, reason: str = "") -> Plan:
    """A daemon that passes its probe is left alone unless `force`."""
    config, state = find_supervisor(context.config, name), _state(context, name)
    if cause := obstacle(context.paths, config, unit_of(context.paths, config)):
        return _plan_failing(config, state, cause, reason)
    if unit := unit_of(context.paths, config):
        start = f"Run `{shlex.join(service_units.restart_command(unit, service_units.native_manager()))}`"
    else:
        start = f"Run `{mask(config.start)}` in {working_folder(config)}, detached"
    changes = [*_stops(context, config, state), start, f"Wait up to {config.start_timeout:g} s for its probe"]
    up = state.health == "up"
    return Plan(
        action="supervisor-restart",
        title=f"Restart {name}",
        changes=["None while it passes its probe; --force restarts it even so"] if up and not force else changes,
        reach=_reach(state),
        apply=lambda now: _outcome(name, Restarter(now, config, force).run()),
        warnings=["It passes its probe. Its gate will refuse calls until it is back."] if up and force else [],
        sessions=[*state.blocked, *state.gave_up],
        target=name,
        reason=reason,
    )


def plan_service(context: Context, name: str) -> Plan:
    config, state = find_supervisor(context.config, name), _state(context, name)
    service, manager = service_for(context.paths, config), service_units.native_manager()
    service_units.render(service, manager)  # Raises now if it cannot be written as a unit.
    path = service_units.unit_path(context.paths, service.name, manager)

    def apply(now: Context) -> Outcome:
        warnings: list[str] = []

        def install() -> None:
            service_units.write_unit(now.paths, service, manager)
            warnings.extend(service_units.activate(now.paths, service.name, manager))

        if cause := service_units.unreachable(manager):  # Asked first, so that a running daemon is not lost.
            raise GatewatchError(f"nothing was changed, since the service manager does not answer: {cause}")
        running = _outcome(name, Restarter(now, config, force=True).run(through=install))
        return Outcome("\n".join([f"Installed {path}.", running.message, *warnings]))

    changes = [
        *_stops(context, config, state),
        f"Write {path}" + (", keeping a different one as .bak" if path.exists() else ""),
        f"Enable and start it, with its output in {log_path(context.paths, config)}",
        *(["Run `loginctl enable-linger`, so that it outlives a logout"] if manager == "systemd" else []),
    ]
    return Plan("supervisor-service", f"Run {name} as a service", changes, _reach(state), apply, target=name)


def _bypasses(context: Context, config: SupervisorConfig, session_id: str | None) -> list[str]:
    """A plain bypass of its gate is no disable, so `enable` leaves it, and must say so."""
    return [
        f"Its gate stays bypassed in {session.title} until `gatewatch revoke {grant.id}`."
        for grant in context.snapshot.grants
        for session in context.snapshot.sessions
        if not grant.supervisor and grant.opens_a_gate
        if session_id in (None, session.id) and grant.reaches(session.id)
        if any(gate.hook and config.matches(gate.hook) and grant.label in gate.titles for gate in session.gates)
    ]


def plan_enable(context: Context, name: str, session_id: str | None = None) -> Plan:
    """Ends its disables, in one session or in all, and blanks an off switch that a settings file set."""
    config, state = find_supervisor(context.config, name), _state(context, name)
    grants = [grant for grant in state.off if session_id is None or grant.reaches(session_id)]
    if session_id and any(grant.session is None for grant in state.off):
        raise GatewatchError(f"{name} is off in all sessions, and can only be switched on in all; drop --session")
    left, notes = _left_on(context, config, session_id)
    notes += _bypasses(context, config, session_id)
    by_name = {driver.agent.name: driver for driver in drivers(context.paths, context.config)}
    files = {place.source: by_name[place.agent] for place in left}
    if not grants and not files:
        raise GatewatchError(" ".join(notes) or f"{name} is not switched off" + (" there" if session_id else ""))
    revoke = plan_revoke(context, [grant.id for grant in grants]) if grants else None
    variable = config.disable_env.partition("=")[0]

    def apply(now: Context) -> Outcome:
        if revoke:
            revoke.apply(now)
        for file, driver in files.items():
            driver.blank_variable(Path(file), variable)
        if files:
            done = f'{variable} is now "" in {", ".join(files)}. Running sessions take that up in about 2 s.'
            return Outcome(" ".join([done, *notes]), result="pending")
        return Outcome(" ".join([f"{name} is on again" + (" in that session." if session_id else "."), *notes]))

    down = [f"It is {state.health}, so its gate will refuse calls again."] if state.failing else []
    return Plan(
        action="supervisor-enable",
        title=f"Switch {name} on again",
        changes=[*(revoke.changes if revoke else []), *(f'Set {variable} to "" in {file}' for file in files)],
        reach=[*(revoke.reach if revoke else []), *(f"Every session that reads {file}" for file in files)],
        apply=apply,
        warnings=[*down, *notes],
        sessions=revoke.sessions if revoke else [],
        target=name,
    )


def _left_on(context: Context, config: SupervisorConfig, session_id: str | None) -> tuple[list[LeftOn], list[str]]:
    """The switches that may be blanked, and a warning for each that may not."""
    if not config.off_switch:
        return [], []
    switches = Switches(context.paths, context.config, config, config.off_switch)
    found = switches.left_on(context.db, context.snapshot.sessions, save=False)
    found = [place for place in found if not session_id or (place.session and place.session.id == session_id)]
    in_files = [place for place in found if place.source.startswith("/")]
    own = [place for place in in_files if not Path(place.source).is_relative_to(context.paths.managed_dir)]
    return own, switches.warnings([place for place in found if place not in own])
