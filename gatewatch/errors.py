"""Errors whose text is meant for the operator."""


class GatewatchError(Exception):
    """Something failed or was refused."""

    exit_status = 1


class UsageError(GatewatchError):
    """The request itself is wrong."""

    exit_status = 2


class ConfigError(UsageError):
    """The config file is wrong. The text names the file, the key and the fix."""
