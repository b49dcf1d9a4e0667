"""An inferred hook is only a suspect. It is opened once it has been seen to give the refusal that the operator saw."""

from collections.abc import Callable
from pathlib import Path

from gatewatch.control.plan import Context
from gatewatch.control.trial.cases import gives, refused_case, thread_events
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import is_foreign
from gatewatch.text import one_line


def prepare_proof(context: Context, session: Session, gate: Gate, hook: HookDef) -> Callable[[], None]:
    """Runs nothing yet. What it returns runs the hook on the refused call, and raises unless that bears it out."""
    driver = context.driver(session)
    by_log = driver.has_shim and hook.form == "shell"
    cure = "; with `gatewatch install`, the shim's log names a shell hook at its next call" if by_log else ""
    cure = cure or "; the shim's log names a hook that `gatewatch wrap` has routed through it" * session.can("wrap")

    def unproven(cause: str) -> GatewatchError:
        return GatewatchError(f"{gate.label} is only inferred and {cause}, so it was not opened{cure}")

    if not context.by_operator:
        raise unproven("a policy never runs a hook to find out")
    signs = () if session.process else driver.container_signs(Path(session.config_dir), [session.project])
    if is_foreign(session) or any(signs):
        raise unproven("may belong in a container, outside which gatewatch will not run it")
    case = refused_case(thread_events(session, gate.subagent), gate)
    if case is None:
        raise unproven("its refusal is no longer near the end of the transcript")
    if (replay := driver.replay(session, gate, case.refusal, case.call)) is None:
        raise unproven("the transcript does not hold enough of the refused call to try it")

    def prove() -> None:
        verdict = replay(hook)
        if verdict.failure and not verdict.blocks:
            raise unproven(f"it failed when run on the refused call ({one_line(mask(verdict.failure))})")
        if not verdict.blocks:
            raise unproven("it lets the refused call pass: it has been mended, or a hook that is not known refused it")
        if not gives(verdict, gate.message):
            raise unproven(f"it refuses that call in other words ({one_line(mask(verdict.reason))})")

    return prove
