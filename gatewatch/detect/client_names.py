"""The clients' folders and commands, as alternatives for a pattern. They follow from the registry."""

import re

from gatewatch.agents.registry import AGENTS

CLIENTS = "|".join(re.escape(agent.default_dir.removeprefix(".")) for agent in AGENTS)
"""`claude|codex`: what people call each, and its folder in a home or a project, less the dot."""
HOOK_HOLDERS = f"{CLIENTS}|github"
"""Those, and the folder that a project shares with other tools."""
