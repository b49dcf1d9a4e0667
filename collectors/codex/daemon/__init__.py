"""Watches the daemon in which the Codex TUI runs its turns. Nothing here answers a request."""
