"""SQLite: read offsets, refusal history and the audit trail."""
