"""Compares the client's versions."""

import re


def is_older(version: str, than: tuple[int, ...]) -> bool:
    """False for a version that is not known."""
    return () < tuple(map(int, re.findall(r"[0-9]{1,9}", version))) < than
