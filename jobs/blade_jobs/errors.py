"""Failures that users can act on, each with its exit status."""


class BladeError(Exception):
    """A failure whose message says all that the user needs."""

    status = 1


class InputError(BladeError):
    """Bad input or settings."""

    status = 2


class GateError(BladeError):
    """A gate refused to publish."""

    status = 3
