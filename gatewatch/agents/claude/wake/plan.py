"""Plans the waking of an idle session: through its hook, and by typing only where no hook can."""

import re
from pathlib import Path

from gatewatch.agents.claude.shim.entries import settings_file
from gatewatch.agents.claude.shim.install import plan_readiness
from gatewatch.agents.claude.shim.status import veto_warning
from gatewatch.agents.claude.wake import letters
from gatewatch.agents.claude.wake.install import letter_folder, wake_addition, write_wake_files
from gatewatch.agents.claude.wake.offers import has_wake_hook, no_way, why_no_hook
from gatewatch.control import terminal
from gatewatch.control.next_turn import NextTurn, checked_words, limit_warnings
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.system.files import locked
from gatewatch.text import one_line


def plan_wake(context: Context, session: Session, prompt: str) -> Plan:
    words, process = checked_words(prompt), session.process
    if process is None or process.headless:
        return terminal.plan_resume(context, session, words)
    try:
        readiness = _plan_hooks(context, session)
    except GatewatchError as cause:
        if terminal.pane_of(session) is None:
            raise GatewatchError(no_way(session, str(cause))) from None
        return terminal.plan_resume(context, session, words, f"No hook can wake it: {cause}.")
    settings, turn = settings_file(Path(session.config_dir)), NextTurn(context, session)
    veto = veto_warning(session)
    pane = terminal.pane_of(session) if veto else None

    def apply(context: Context) -> Outcome:
        with locked(letter_folder(context.paths), 4 * letters.PATIENCE):
            turn.check_at_rest()
            if readiness:
                readiness.apply(context)
            write_wake_files(context.paths)
            if letters.deliver(context.paths, session.id, process.pid, settings, words):
                return turn.outcome(words, "Its client has them, so do not send them again.")
        if pane:
            return terminal.type_words(turn, pane, one_line(words, len(words)))
        cause = f"{veto} that brings in the hook" if veto else "the client may be suspended, or not see its settings"
        message = f"No hook of {session.title} took the words, and they were withdrawn: {cause}. Use its own terminal."
        return Outcome(message, result="no effect")

    changes = [*(readiness.changes if readiness else ()), f"Wake it through a hook, with: {one_line(words, 300)}"]
    warnings = [*(readiness.warnings if readiness else ()), *limit_warnings(context, session)]
    if pane:
        changes.append(f"If no hook takes the words, type them into tmux pane {pane.id}, if its input box is empty")
    if words.startswith(("/", "!")):
        warnings.append("The words reach the model as text. The client runs no command in them.")
    title = f"Resume {session.title}"
    return Plan("resume", title, changes, [session.label], apply, warnings, [session.id], reason=words)


def _plan_hooks(context: Context, session: Session) -> Plan | None:
    """What puts the hooks in place, unless they are. Raises with the reason why none can wake it."""
    if cause := why_no_hook(session):
        raise GatewatchError(cause)
    if not re.fullmatch(r"[\w-]+", session.id, re.ASCII):
        raise GatewatchError("its id is no file name")
    if has_wake_hook(context.paths, session):
        return None
    if not (addition := wake_addition(context.paths)).hooks:
        raise GatewatchError("an old client is in use here, which would drop all your hooks over the waking ones")
    return plan_readiness(context, [session], [addition])
