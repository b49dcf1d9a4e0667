"""Hooks that point a struggling agent to a debugging step."""
