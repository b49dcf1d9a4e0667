"""Questions to the refusal history, and its upkeep."""
