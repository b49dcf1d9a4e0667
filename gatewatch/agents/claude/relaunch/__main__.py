"""`python -m gatewatch.agents.claude.relaunch STATE DATA`: as a hook, notes how its client was started."""

import json
import os
import sys
from pathlib import Path

import psutil
from msgspec.structs import replace

from gatewatch.agents.claude.relaunch.capture import note_launch
from gatewatch.paths import Paths


def main() -> None:
    paths = replace(Paths.from_env(), state_dir=Path(sys.argv[1]), data_dir=Path(sys.argv[2]))
    client = psutil.Process(int(os.environ["CLAUDE_PID"]))
    note_launch(paths, json.load(sys.stdin.buffer)["session_id"], client, str(paths.claude_dirs[0]))


if __name__ == "__main__":
    main()
