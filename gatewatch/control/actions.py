"""Every planner. Each returns a `Plan`, or raises GatewatchError with the cause."""

from gatewatch.control.bypass import plan_bypass
from gatewatch.control.disable import plan_disable
from gatewatch.control.install import plan_install, plan_uninstall
from gatewatch.control.processes import plan_interrupt, plan_kill
from gatewatch.control.revoke import plan_revoke
from gatewatch.control.terminal import plan_attach, plan_resume
from gatewatch.control.turns import plan_end_turn, plan_note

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
