"""Installed nudge scripts of release 0.1.0 run this package."""
