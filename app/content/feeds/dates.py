"""The dates and periods of sitemaps and feeds. Not dateutil's: it ignores "EST" and guesses at 01/02/2024."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

_DAY = 86_400.0
_PERIODS = {
    "always": 60.0,
    "hourly": 3600.0,
    "daily": _DAY,
    "weekly": 7 * _DAY,
    "monthly": 30 * _DAY,
    "yearly": 365 * _DAY,
    "never": 3650 * _DAY,
}
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)  # before the web: a zero in some system's clock
_CLOCK_ERROR = timedelta(days=1)  # enough for any local time that is written as UTC
_MAX_DATE_LENGTH = 64

_is_iso = re.compile(r"\d{4}(?:[-/]|\d{4}(?:T|\Z)|\Z)", re.ASCII).match
_ISO_DAY = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?(?!\d)", re.ASCII)
_ISO_UTC = re.compile(r"\s*(?:UTC|GMT|Z)\Z")
_ISO_ZONE_GAP = re.compile(r"\s+(?=[+-]\d)")
_MAIL_ZONE = re.compile(r"\s(?:GMT|UTC)?([+-]\d\d):?(\d\d)\Z")
_is_count = re.compile(r"\d{1,7}(?:\.\d{1,7})?", re.ASCII).fullmatch


def read_date(text: str, now: datetime) -> datetime | None:
    """An ISO 8601 or RFC 822 date in UTC, or None if it is malformed or absurd. One without a zone is in UTC."""
    text = text.strip()
    if len(text) > _MAX_DATE_LENGTH:
        return None
    try:
        moment = _from_iso(text) if _is_iso(text) else parsedate_to_datetime(_MAIL_ZONE.sub(r" \1\2", text))
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, IndexError):
        return None
    return moment if moment >= _EARLIEST and moment - now <= _CLOCK_ERROR else None


def _from_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not (day := _ISO_DAY.match(text)):
            raise
    time = _ISO_ZONE_GAP.sub("", _ISO_UTC.sub("", text[day.end() :].upper()))
    return datetime.fromisoformat(f"{day[1]}-{day[2] or 1:0>2}-{day[3] or 1:0>2}{time}")


def read_period(word: str) -> float | None:
    """The seconds that a changefreq or an sy:updatePeriod stands for."""
    return _PERIODS.get(word.strip().lower())


def read_count(text: str) -> float | None:
    """A number above zero, as in ttl and sy:updateFrequency."""
    return (float(text) or None) if _is_count(text := text.strip()) else None
