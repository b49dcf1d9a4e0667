"""`python -m gatewatch.agents.claude.nudges CONFIG STATE`: takes a hook's input, and prints a nudge or nothing."""

import sys
from pathlib import Path

from gatewatch.agents.claude.nudges.decide import nudge
from gatewatch.collectors.claude.hook_call import HookCall, context_output
from gatewatch.config.load import load_config


def main() -> None:
    call = HookCall.parse(sys.stdin.buffer.read())
    if text := nudge(call, load_config(Path(sys.argv[1])), Path(sys.argv[2])):
        sys.stdout.buffer.write(context_output(call.event, text))


if __name__ == "__main__":
    main()
