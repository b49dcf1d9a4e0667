"""The Refusals tab."""
