"""`[ui]`."""

from gatewatch.config.types import Section


class UiConfig(Section, frozen=True):
    theme: str = ""
    """The dashboard's theme, if not `dark`."""
