"""The public path of Longline's errors."""

from longline.core.errors import LonglineError, UsageError

__all__ = ["LonglineError", "UsageError"]
