"""Hands each request that writes the config to its planner."""

from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import AcceptRecipe, Expect, Rename, SetSupervisor
from gatewatch.hosts.setting_up.gates import plan_expect, plan_rename
from gatewatch.hosts.setting_up.supervisors import plan_recipe, plan_supervisor


def plan_config(context: Context, request: Expect | Rename | SetSupervisor | AcceptRecipe) -> Plan:
    match request:
        case Expect():
            return plan_expect(context, request)
        case Rename():
            return plan_rename(context, request)
        case SetSupervisor():
            return plan_supervisor(context, request)
    return plan_recipe(context, request)
