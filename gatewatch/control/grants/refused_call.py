"""What a gate last refused, which a bypass shows and may be held to."""

from collections.abc import Collection
from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.control.driver import Driver
from gatewatch.control.trial.cases import Case, refused_case, thread_events
from gatewatch.events import Refused
from gatewatch.masking import mask
from gatewatch.masking.tool_input import mask_fields
from gatewatch.model.gate import Gate
from gatewatch.model.questions import question_about, visible, whole_call
from gatewatch.model.session import Session


class RefusedCall(NamedTuple):
    case: Case
    given: Record
    """What the hook was given, if the transcript holds enough."""

    @property
    def tool_input(self) -> Record:
        return table_of(self.given.get("tool_input"))

    def in_words(self) -> str:
        """All of it, so that nothing which is let through goes unseen. Only secrets are left out."""
        call, tool_input = self.case.call, self.tool_input
        if call and tool_input:
            lines = [f"{name}: {text}" for name, text in whole_call(question_about(call.tool, mask_fields(tool_input)))]
            return "\n".join([visible(f"{call.tool}, in {text_field(self.given, 'cwd')}"), *lines])
        if call:
            return visible(mask(f"{call.tool}: {call.input}"))
        prompt = text_field(self.given, "prompt")
        return visible(mask(f"{self.case.words}{prompt and ': '}{prompt}"))


def refused_call(driver: Driver, session: Session, gate: Gate, wanted: Collection[str] = ()) -> RefusedCall | None:
    """The one whose id is `wanted`, or else the latest. None if it is no longer near the end of the transcript."""
    events = thread_events(session, gate.subagent)
    shown = [each for each in events if isinstance(each, Refused) and each.id in wanted]
    cases = (refused_case(events, gate, each) for each in shown)
    case = next(filter(None, cases), None) or refused_case(events, gate)
    return case and RefusedCall(case, driver.hook_input(session, gate, case.refusal) or {})
