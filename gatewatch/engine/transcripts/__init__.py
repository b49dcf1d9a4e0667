"""Finds transcripts, and reads what they have gained."""
