"""Errors whose text is meant for the operator."""


class GatewatchError(Exception):
    """Something failed or was refused."""

    exit_status = 1


class Unreachable(GatewatchError):
    """A host does not answer. The text gives the cause and the cure."""


class UnknownOutcome(GatewatchError):
    """An order went to a host and its answer was lost, so it may or may not have been carried out."""


class UsageError(GatewatchError):
    """The request itself is wrong."""

    exit_status = 2


class ConfigError(UsageError):
    """The config file is wrong. The text names the file, the key and the fix."""
