"""gatewatch, with one more line in its registry."""

from gatewatch.agents.registry import AGENTS
from tests.agents.toy import TOY

if __name__ == "__main__":
    AGENTS.append(TOY)
    from gatewatch.cli.main import main

    main()
