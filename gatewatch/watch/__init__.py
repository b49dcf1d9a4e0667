"""`gatewatch watch`: the run with no screen."""
