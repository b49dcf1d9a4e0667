"""A host that is reached through a command, with `gatewatch serve` at its far end."""
