"""The next step for a finding about a session's processes."""

from gatewatch.detect.ways_out import Advice, kill_hook_command, or_stop
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session


def unstall(session: Session, hung: Gate | None) -> Advice:
    pids = {run.pid for run in hung.running} if hung else set()
    killable = [hook for hook in session.hook_processes if hook.pid in pids and not hook.why_not_kill]
    if killable and session.can("kill-hook"):
        action = "Kill the hung hook. The client takes that for a failure of the hook, and goes on."
        return action, kill_hook_command(session, killable[0].pid)
    interrupt = session.command("interrupt")
    if hung and hung.definition and session.setup.is_managed(hung.definition):
        return f"This hook is managed policy, which is never killed. Ask whoever sets it{or_stop(session)}.", interrupt
    if hung:
        return f"Mend the hung hook{or_stop(session)}.", interrupt
    if session.process is None:
        return "Look at it where it runs.", ""
    return f"Look at what it waits for{or_stop(session)}.", interrupt
