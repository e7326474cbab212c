"""The errors that Longline raises on purpose. Each message is one line that names the cause."""


class LonglineError(Exception):
    """The job could not be done."""

    __module__ = "longline.errors"  # tracebacks and pickles name the public path


class UsageError(LonglineError, ValueError):
    """An argument or a setting is wrong."""

    __module__ = "longline.errors"
