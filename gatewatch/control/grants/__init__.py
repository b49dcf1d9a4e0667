"""Grants: how they are planned, opened, watched and undone."""
