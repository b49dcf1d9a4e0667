"""The shim behind a wrapped command."""

from collections.abc import Sequence
from functools import partial

from gatewatch.collectors.shim_log import ShimLog
from gatewatch.control.grants.journal import Entry
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim import steps
from gatewatch.control.shim.means import Shim
from gatewatch.control.shim.wrap_plan import plan_scripts
from gatewatch.model.session import Session


class WrappedShim(Shim):
    wraps = True

    def made(self, entry: Entry) -> bool:
        return entry.wrapped

    def prepare(self, context: Context, sessions: Sequence[Session]) -> Plan:
        hooks = [hook for session in sessions for hook in session.setup.hooks if hook.wrapper]
        return plan_scripts(context, {session.agent for session in sessions}, hooks)

    def obstacle(self, entry: Entry, session: Session) -> str:
        if ShimLog(self.paths).mentions(session.id):
            return ""
        return f"no call of {session.title} has reached the shim; it may run the hook as it was before it was wrapped"


switch_off = partial(steps.switch_off, WrappedShim)
