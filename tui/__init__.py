"""The dashboard. It draws snapshots and calls control."""
