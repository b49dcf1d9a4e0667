import pytest

from gatewatch.control.plan import Outcome, Plan
from gatewatch.control.requests import Bypass


@pytest.fixture
def plan_as(monkeypatch):
    """Give it the host's one planner."""
    return lambda planner: monkeypatch.setattr("gatewatch.hosts.planning.plan_of", planner)


@pytest.fixture
def applied(plan_as):
    """The requests that have been carried out, as the host got them."""
    done = []

    def recorder(context, request):
        def apply(context):
            done.append(request)
            return Outcome("It is done", ["g9"] if isinstance(request, Bypass) else [])

        name = type(request).__name__.lower()
        return Plan(name, f"Plan to {name}", ["a change"], ["a session"], apply, ["a warning"])

    plan_as(recorder)
    return done
