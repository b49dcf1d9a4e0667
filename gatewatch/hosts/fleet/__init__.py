"""This machine and its far hosts, as one host."""
