"""Only the names that release 0.1.0 offered here. Each leads to its present place."""
