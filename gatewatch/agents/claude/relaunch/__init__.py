"""Starts an ended headless run again, with no more than it was seen to have."""
