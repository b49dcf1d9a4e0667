"""Automatic responses that the config declares."""
