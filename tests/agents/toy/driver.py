"""Beyond what every client gets, a toy reads notes from a file beside its transcript."""

from pathlib import Path

from gatewatch.control.driver import Driver
from gatewatch.control.offers import over
from gatewatch.control.plan import Outcome, Plan
from gatewatch.control.requests import Note
from tests.agents.toy.collector import ToyCollector, ToyFormat


class ToyDriver(Driver):
    formats = (ToyFormat(),)

    def collector(self, folder):
        return ToyCollector(folder)

    def offers(self, session):
        return super().offers(session) | {"note": over(session)}

    def plan_offered(self, context, session, request):
        if not isinstance(request, Note):
            return super().plan_offered(context, session, request)
        inbox = Path(session.config_dir, f"{session.id}.inbox")

        def apply(_):
            inbox.write_text(request.text)
            return Outcome("It is in the inbox.")

        return Plan("note", "Note to a toy", [f"Write {inbox}"], [session.label], apply, sessions=[session.id])
