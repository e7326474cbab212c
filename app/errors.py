"""The public path of Longline's errors."""

from longline.core.errors import LonglineError, NotFetched, UsageError

__all__ = ["LonglineError", "NotFetched", "UsageError"]
