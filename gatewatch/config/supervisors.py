"""`[[supervisor]]`."""

from gatewatch.config.types import Section, Text


class SupervisorConfig(Section, frozen=True):
    name: Text
    match: Text
    probe: Text
    start: str = ""
    disable_env: str = ""
    """`NAME`, which is set to 1, or `NAME=VALUE`."""
