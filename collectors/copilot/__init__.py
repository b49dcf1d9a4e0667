"""Reads what GitHub Copilot CLI leaves on disk."""
