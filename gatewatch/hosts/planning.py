"""Hands each request to its planner."""

from gatewatch.agents.registry import drivers
from gatewatch.control import policy_limits, requests
from gatewatch.control.grants.bypass import plan_bypass
from gatewatch.control.grants.disable import plan_disable
from gatewatch.control.grants.revoke import plan_accept, plan_revoke
from gatewatch.control.lookup import find_supervisor, session_by_id
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim.wrap_plan import plan_wrap
from gatewatch.control.trial.edit import plan_edit
from gatewatch.control.trial.plan import plan_test
from gatewatch.hosts.housekeeping import plan_dismiss, plan_purge, plan_snooze, plan_watcher
from gatewatch.supervisors.actions import plan_enable, plan_restart, plan_service


def plan_of(context: Context, request: requests.Request) -> Plan:
    match request:
        case requests.SessionRequest(session):
            return context.driver(session_by_id(context.snapshot, session)).plan(context, request)
        case requests.Install() | requests.Uninstall():
            return next(
                plan for each in drivers(context.paths, context.config) if (plan := each.plan_setup(context, request))
            )
        case requests.Wrap(agents, project):
            return plan_wrap(context, agents, project)
        case requests.Bypass(targets, seconds, once, reason, only_call, refusals):
            return plan_bypass(
                context, targets, seconds=seconds, once=once, reason=reason, only_call=only_call, refusals=refusals
            )
        case requests.TryGate(session, gate):
            return plan_test(context, session, gate)
        case requests.EditHook(session, gate):
            return plan_edit(context, session, gate)
        case requests.Revoke(grants, accept):
            return (plan_accept if accept else plan_revoke)(context, grants)
        case requests.Restart(name, force, reason):
            return plan_restart(context, name, force=force, reason=reason)
        case requests.Disable(name, sessions, seconds, reason):
            return plan_disable(
                context, find_supervisor(context.config, name), sessions, seconds=seconds, reason=reason
            )
        case requests.Enable(name, session):
            return plan_enable(context, name, session)
        case requests.InstallSupervisor(name):
            return plan_service(context, name)
        case requests.InstallWatcher(arguments, manager):
            return plan_watcher(context, arguments, manager)
        case requests.Snooze(session, seconds):
            return plan_snooze(session_by_id(context.snapshot, session), seconds)
        case requests.Dismiss(session, dismissed):
            return plan_dismiss(context, session_by_id(context.snapshot, session), dismissed)
        case requests.Expect() | requests.Rename() | requests.SetSupervisor() | requests.AcceptRecipe():
            from gatewatch.hosts.setting_up.planning import plan_config  # tomlkit is slow to import.

            return plan_config(context, request)
        case requests.Purge(wanted, by_names):
            return plan_purge(context, wanted, by_names)
        case requests.OnHost(None, inner):
            return plan_of(context, inner)
        case requests.ByPolicy():
            return plan_of(policy_limits.within_limits(context, request), request.request)
    raise TypeError(f"{type(request).__name__} has no planner")
