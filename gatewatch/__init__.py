"""Finds and releases stuck gates around coding agents."""

__version__ = "0.8.0"
