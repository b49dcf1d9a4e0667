"""Some clients keep one reason for all the hooks of an event. A log has no hook's own words."""

from gatewatch.detect.first_gates import with_first_gates
from gatewatch.detect.gate_names import session_label
from gatewatch.model.session import Session


def doubt_shared_reasons(session: Session) -> None:
    for finding, gate in with_first_gates(session, session.findings if session.setup.joint_events else ()):
        if not (gate and gate.definition and gate.message and gate.event in session.setup.joint_events):
            continue
        passing = {each.definition for each in session.gates if each.through_shim and not each.streak}
        others = (
            session_label(session, hook)
            for hook in session.setup.hooks
            if hook.event == gate.event and hook.identity != gate.definition.identity
            if not (hook.skipped or hook in passing)
        )
        if gate.attribution == "logged" and (names := " or ".join(dict.fromkeys(others))):
            finding.evidence.append(
                f"The client keeps one reason for all its {gate.event} hooks, so words in this one may be from {names}."
            )
