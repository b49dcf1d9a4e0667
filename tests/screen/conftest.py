import pytest

from gatewatch.control import actions
from gatewatch.control.plan import Outcome, Plan


@pytest.fixture
def applied(monkeypatch):
    """What has been carried out: each planner's name and arguments."""
    done = []

    def recorder(name):
        def planner(context, *arguments, **options):
            def apply(context):
                done.append((name, *arguments, *options.values()))
                return Outcome("It is done", ["g9"] if name == "bypass" else [])

            return Plan(name, f"Plan to {name}", ["a change"], ["a session"], apply, ["a warning"])

        return planner

    for name in ("bypass", "revoke", "end_turn", "note", "resume", "interrupt", "kill", "attach"):
        monkeypatch.setattr(actions, f"plan_{name}", recorder(name))
    for name in ("restart", "disable", "enable", "resume"):
        monkeypatch.setattr(f"gatewatch.tui.supervisors.actions.plan_{name}", recorder(name))
    return done
