"""The daemons behind fail-closed gates: their health, and starting them from outside."""
