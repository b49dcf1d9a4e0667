"""The operator's interventions."""
