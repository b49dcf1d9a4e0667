"""Joins collectors, detectors and the store into snapshots."""
