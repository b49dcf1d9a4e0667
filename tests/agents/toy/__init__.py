"""A client that exists only here, added as docs/architecture.md says."""

from gatewatch.agents.agent import Agent


def _driver():
    from tests.agents.toy.driver import ToyDriver

    return ToyDriver


TOY = Agent("toy", "Toy", "--toy-dir", "TOY_HOME", ".toy", ("TOY_SESSION",), _driver)
