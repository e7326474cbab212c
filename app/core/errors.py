"""The errors that Longline raises on purpose. Each message is one line that names the cause."""


class LonglineError(Exception):
    """The job could not be done."""

    __module__ = "longline.errors"  # tracebacks and pickles name the public path


class NotFound(LonglineError):
    """What was named is not in the corpus."""


class NotFetched(LonglineError):
    """A URL gave no document. `reason` is the name that `why` gives the cause."""

    __module__ = "longline.errors"

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, reason)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


class UsageError(LonglineError, ValueError):
    """An argument or a setting is wrong."""

    __module__ = "longline.errors"
