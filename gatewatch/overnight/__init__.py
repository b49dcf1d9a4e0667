"""Unattended mode: alerts, policies, nudges, metrics and the morning report."""
