"""Wakes a session at rest through a background hook, which needs no terminal."""
