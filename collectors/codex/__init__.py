"""Codex CLI: its rollouts, its processes and its hooks."""
