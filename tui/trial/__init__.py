"""Testing a gate, and editing its hook."""
