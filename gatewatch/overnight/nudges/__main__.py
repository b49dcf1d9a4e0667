"""`python -m gatewatch.overnight.nudges CONFIG STATE`: a hook's input comes in, and a nudge or nothing goes out."""

import sys
from pathlib import Path

from gatewatch.collectors.claude.hook_call import HookCall, context_output
from gatewatch.config.load import load_config
from gatewatch.overnight.nudges.decide import nudge

if __name__ == "__main__":
    call = HookCall.parse(sys.stdin.buffer.read())
    if text := nudge(call, load_config(Path(sys.argv[1])), Path(sys.argv[2])):
        sys.stdout.buffer.write(context_output(call.event, text))
