"""From a key to an action, and back to its result."""
