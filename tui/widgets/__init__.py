"""Widgets that every view shares."""
