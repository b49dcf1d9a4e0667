"""The Gates view."""
