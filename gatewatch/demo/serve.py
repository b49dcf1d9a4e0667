"""The `gatewatch` of the demo's second host: the real one, which goes when the demo does."""

import os
import runpy
import sys
from pathlib import Path

from gatewatch.demo.lifetime import hold_as_server, leave_with_the_keeper

if __name__ == "__main__":
    root = Path(sys.argv.pop(1))
    hold_as_server(root)
    leave_with_the_keeper(root, lambda: os._exit(0))
    runpy.run_module("gatewatch", run_name="__main__")
