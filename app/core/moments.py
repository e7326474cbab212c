"""Reads a date or a time as a user gives it."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from longline.core.errors import UsageError

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d(:\d\d)(:\d\d)?([.,]\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)?)?")


def moment_of(given: date | str, *, end: bool = True) -> datetime:
    """A day, minute or second means its end, so that a time copied from a listing finds that version."""
    try:
        moment = given if isinstance(given, datetime) else _edge_of(str(given), end)
        return moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"bad date {given!r}: expected one such as 2026-03-01 or 2026-03-01T12:00Z") from None


def _edge_of(typed: str, end: bool) -> datetime:
    typed = typed.strip()
    rest, _, zone = typed.rpartition(" ")
    if zone == "UTC":
        typed = rest + "Z"
    elif zone in time.tzname and zone.isalpha():
        typed = rest
    found = _ISO_DATE.fullmatch(typed)
    if found is None:
        raise ValueError(typed)
    minute, second, fraction = found.groups()
    span = 1e-6 if fraction else 1 if second else 60 if minute else 86_400
    return datetime.fromisoformat(typed) + (timedelta(seconds=span) - timedelta.resolution) * end
