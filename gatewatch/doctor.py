"""Checks the whole set-up for what makes gates fail, or interventions useless."""

from msgspec.structs import replace

from gatewatch.agents.registry import drivers
from gatewatch.control.checks import hook_checks, running_checks
from gatewatch.control.grants import rechecks
from gatewatch.control.grants.open_close import known_projects
from gatewatch.control.plan import Context
from gatewatch.model.checks import LEVELS, Check
from gatewatch.system.file_view import is_foreign
from gatewatch.times import short_duration


def diagnose(context: Context, project: str) -> list[Check]:
    """Worst first. Besides live and recent sessions' projects, `project` is checked."""
    paths, snapshot = context.paths, context.snapshot
    checks = [check for driver in drivers(paths, context.config) for check in driver.checks(context, project)]
    for session in snapshot.sessions:
        # A running session may still be on a version of a plugin that the settings have left behind.
        running = [gate.definition for gate in session.gates if gate.definition and gate.definition.plugin_versions]
        setup = replace(session.setup, hooks=(*session.setup.hooks, *(running if session.alive else ())))
        # A container has scripts and programs of its own.
        setup = replace(setup, hooks=()) if is_foreign(session) else setup
        checks += (*hook_checks(setup, session.project, paths.home), *running_checks(session))
    for each in snapshot.supervisors:
        if each.failing:
            text = f"{each.name} is {each.health}: {each.detail}; {each.why_not_restart or f'`{each.restart_command}`'}"
            checks.append(Check("error", "supervisor", text))
    for grant in snapshot.grants:
        left = short_duration(grant.expires - snapshot.time)
        text = f"{grant.noun} of {grant.label} in {snapshot.whom(grant)} has {left} left; `gatewatch revoke {grant.id}`"
        checks.append(Check("warning" if grant.supervisor else "info", "grant", text))
    checks += [Check("warning", "grant", text) for text in rechecks.committed_open(paths, known_projects(snapshot))]
    for notice in snapshot.notices:
        checks.append(Check("error" if notice.level == "alarm" else notice.level, "notice", notice.text))
    return sorted(dict.fromkeys(checks), key=lambda check: LEVELS.index(check.level))
