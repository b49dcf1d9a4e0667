"""The Supervisors tab."""
