"""`test-gate`: asks a hook again about a call that it refused."""
