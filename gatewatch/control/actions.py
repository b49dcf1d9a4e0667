"""The released planners. Each returns a `Plan`, or raises GatewatchError with the cause."""

from gatewatch.agents.claude.shim.install import plan_install
from gatewatch.agents.claude.shim.uninstall import plan_uninstall
from gatewatch.control import requests
from gatewatch.control.grants.bypass import plan_bypass
from gatewatch.control.grants.disable import plan_disable
from gatewatch.control.grants.revoke import plan_revoke
from gatewatch.control.lookup import session_by_id
from gatewatch.control.plan import Context, Plan

__all__ = [
    "plan_attach", "plan_bypass", "plan_disable", "plan_end_turn", "plan_install", "plan_interrupt", "plan_kill",
    "plan_note", "plan_resume", "plan_revoke", "plan_uninstall",
]  # fmt: skip


def _plan(context: Context, request: requests.SessionRequest) -> Plan:
    return context.driver(session_by_id(context.snapshot, request.session)).plan(context, request)


def plan_attach(context: Context, session_id: str) -> Plan:
    return _plan(context, requests.Attach(session_id))


def plan_end_turn(context: Context, session_id: str, reason: str = "") -> Plan:
    return _plan(context, requests.EndTurn(session_id, reason))


def plan_interrupt(context: Context, session_id: str) -> Plan:
    return _plan(context, requests.Interrupt(session_id))


def plan_kill(context: Context, session_id: str, hook_pid: int | None = None) -> Plan:
    return _plan(context, requests.Kill(session_id) if hook_pid is None else requests.KillHook(session_id, hook_pid))


def plan_note(context: Context, session_id: str, text: str, gate_key: str | None = None) -> Plan:
    return _plan(context, requests.Note(session_id, text, gate_key))


def plan_resume(context: Context, session_id: str, prompt: str = requests.RESUME_PROMPT) -> Plan:
    return _plan(context, requests.Resume(session_id, prompt))
