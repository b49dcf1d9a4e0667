"""The seam between the operator and a machine that runs agents."""
