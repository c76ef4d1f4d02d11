"""The ways a command ends badly. The exit codes are part of the interface."""


class Failure(Exception):
    """Its message is all that the operator sees, so it names the cause and the way out."""

    exit_code = 1


class BadInput(Failure):
    exit_code = 2


class Unconfirmed(Failure):
    """A change was sent, and nothing shows whether it took effect."""

    exit_code = 4


class Interrupted(BaseException):
    """A signal. Like KeyboardInterrupt, no handler of failures catches it by accident."""
