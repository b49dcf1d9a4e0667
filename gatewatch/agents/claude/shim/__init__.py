"""The shim, through which Claude Code runs every shell hook."""
