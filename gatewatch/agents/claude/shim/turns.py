"""Which of Claude Code's hooks end a turn, and which carry a note."""

from gatewatch.agents.claude.shim.means import PrefixShim
from gatewatch.agents.claude.shim.offers import ENDING_EVENTS, HEARD_EVENTS, only_subagents
from gatewatch.collectors.claude.recent import prompt_id
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim import turns
from gatewatch.control.shim.carriers import carriers
from gatewatch.model.session import Session


def _carriage(context: Context, session: Session, events: tuple[str, ...]) -> turns.Carriage:
    return turns.Carriage(PrefixShim, carriers(context.paths, session, events), prompt_id(session.files.get("", "")))


def plan_end_turn(context: Context, session: Session, reason: str) -> Plan:
    only = only_subagents(context.paths, session)
    return turns.plan_end_turn(context, session, reason, _carriage(context, session, ENDING_EVENTS), only)


def plan_note(context: Context, session: Session, text: str, gate_key: str | None) -> Plan:
    return turns.plan_note(context, session, text, gate_key, _carriage(context, session, HEARD_EVENTS))
