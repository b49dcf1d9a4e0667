"""`[alerts]`, `[[policy]]` and `[nudges]`."""

from gatewatch.config.types import Section


class AlertsConfig(Section, frozen=True):
    urls: tuple[str, ...] = ()


class PolicyConfig(Section, frozen=True):
    finding: str
    action: str


class NudgesConfig(Section, frozen=True):
    enabled: bool = False
