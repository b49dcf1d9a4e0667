"""Tells a stored row from all others, on any host."""

from hashlib import blake2b


def mark_of(*columns: object) -> str:
    """Give it the row's time as stored, which no other host's clock has moved."""
    return blake2b(ascii(columns).encode(), digest_size=8).hexdigest()
