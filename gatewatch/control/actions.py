"""Every planner. Each returns a `Plan`, or raises GatewatchError with the cause."""

from gatewatch.agents.claude.shim.install import plan_install, plan_uninstall
from gatewatch.agents.claude.shim.turns import plan_end_turn, plan_note
from gatewatch.control.grants.bypass import plan_bypass
from gatewatch.control.grants.disable import plan_disable
from gatewatch.control.grants.revoke import plan_revoke
from gatewatch.control.processes import plan_interrupt, plan_kill
from gatewatch.control.terminal import plan_attach, plan_resume

__all__ = [
    "plan_attach",
    "plan_bypass",
    "plan_disable",
    "plan_end_turn",
    "plan_install",
    "plan_interrupt",
    "plan_kill",
    "plan_note",
    "plan_resume",
    "plan_revoke",
    "plan_uninstall",
]
