"""The errors that Longline raises on purpose. Each message is one line that names the cause."""


class LonglineError(Exception):
    """The job could not be done."""


class UsageError(LonglineError, ValueError):
    """An argument or a setting is wrong."""
