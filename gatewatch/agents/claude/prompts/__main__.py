"""`python -m gatewatch.agents.claude.prompts DATA`: takes a hook's input, and prints the operator's answer, if any."""

import signal
import sys
import time
from pathlib import Path


def main() -> None:
    began = time.time()  # Before the imports: it tells this call from an earlier one that is just like it.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(1))
    from gatewatch.agents.claude.prompts.hook import wait_for_answer

    sys.stdout.write(wait_for_answer(sys.stdin.buffer.read(), Path(sys.argv[1]), began))


if __name__ == "__main__":
    main()
