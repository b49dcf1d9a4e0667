"""Turns a policy's demand into the plan that the operator's own command would make."""

import dataclasses

from msgspec.structs import replace

from gatewatch.config.overnight import PolicyConfig
from gatewatch.control.actions import plan_bypass, plan_end_turn, plan_note
from gatewatch.control.plan import Context, Plan
from gatewatch.policies.demands import Demand
from gatewatch.policies.safety import check_bypass, check_shim
from gatewatch.supervisors.actions import plan_restart


def plan_for(context: Context, policy: PolicyConfig, demand: Demand) -> Plan:
    session, gate = demand.session, demand.gate
    if session is None:
        return plan_restart(context, demand.supervisor, reason=demand.why)
    if policy.action == "bypass" and gate:
        check_bypass(session, gate, context.config)
    if not policy.dry_run:
        check_shim(context, session)
    if policy.action == "end-turn":
        return plan_end_turn(context, session.id, reason=demand.why)
    if policy.action == "note":
        return plan_note(context, session.id, policy.text)
    assert gate
    targets, once = [(session.id, gate.key)], not policy.duration
    return plan_bypass(_without_tokens(context), targets, seconds=policy.duration or 600, once=once, reason=demand.why)


def _without_tokens(context: Context) -> Context:
    """Any hook may read a token file, while the shim opens one hook, on one event, in one session."""
    rules = tuple(replace(rule, token="") for rule in context.config.gate)
    return dataclasses.replace(context, config=replace(context.config, gate=rules))
