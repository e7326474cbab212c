"""Lengths of time as people write them."""

import math
import re
from datetime import timedelta

from longline.core.errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_WORDS = {
    "sec": "s",
    "second": "s",
    "min": "m",
    "minute": "m",
    "hr": "h",
    "hour": "h",
    "day": "d",
    "week": "w",
    "year": "y",
}
_PART = r"(\d+\.?\d*|\.\d+) ?([a-z]*) ?"
_LONGEST = 1000 * _UNITS["y"]


def seconds_of(given: str | float | timedelta, what: str) -> float:
    """Reads 90, "90s", "1h30m" or "2 days"."""
    seconds = math.nan
    if isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif isinstance(given, int | float):
        seconds = given
    elif isinstance(given, str) and re.fullmatch(f"(?>{_PART})+", text := given.strip().lower()):
        parts = [(number, _WORDS.get(unit.removesuffix("s"), unit or "s")) for number, unit in re.findall(_PART, text)]
        seconds = sum(float(number) * _UNITS.get(unit, math.nan) for number, unit in parts)
    if not 0 <= seconds <= _LONGEST:
        raise UsageError(f"bad {what} {given!r}: expected a length of time, such as 90, 30m, 12h or 7d")
    return seconds
