"""Acts on one thread of the daemon in which the Codex TUI runs its turns."""
