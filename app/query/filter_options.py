"""Reads the filters that a user gives."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import TypedDict

from longline.content.seeds.seed_arguments import whole_host
from longline.core.durations import seconds_of
from longline.core.errors import UsageError
from longline.core.moments import moment_of
from longline.core.plain_text import one_line
from longline.core.urls.domains import without_www
from longline.query.document_filters import Filters

When = date | timedelta | str
_AGE = re.compile(r"[\d. ]+[a-z][\d. a-z]*")


class FilterOptions(TypedDict, total=False):
    host: Iterable[str] | str | None
    language: Iterable[str] | str | None
    fetched_from: When | None
    fetched_until: When | None
    published_from: When | None
    published_until: When | None
    at: When | None


def given_filters(options: FilterOptions) -> Filters:
    if unknown := options.keys() - FilterOptions.__annotations__.keys():
        raise UsageError(f"unknown filter {min(unknown)!r}: choose from {', '.join(FilterOptions.__annotations__)}")
    hosts, languages = _listed(options.get("host"), "host"), _listed(options.get("language"), "language")
    filters = Filters(
        None if hosts is None else tuple(name for host in hosts for name in _spellings(host)),
        None if languages is None else tuple(map(_language, languages)),
        given_moment(options.get("fetched_from"), end=False),
        given_moment(options.get("fetched_until"), end=True),
        _day(options.get("published_from")),
        _day(options.get("published_until")),
        at=given_moment(options.get("at"), end=True),
    )
    _require_order(filters.fetched_from, filters.fetched_until)
    _require_order(filters.fetched_from, filters.at)
    _require_order(filters.published_from, filters.published_until)
    return filters


def _listed(given: Iterable[str] | str | None, what: str) -> list[str] | None:
    if given is None:
        return None
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"{what} must be text or a list of texts, not {one_line(repr(given), 80)}")
    return [part.strip() for item in items for part in item.split(",")]


def _spellings(typed: str) -> tuple[str, str]:
    """With and without "www.", as in a batch's scope."""
    bare = without_www(whole_host(typed))
    return bare, f"www.{bare}"


def _language(typed: str) -> str:
    from longline.content.text.language import primary_code  # loads the HTML parser

    if code := primary_code(typed):
        return code
    raise UsageError(f"bad language {one_line(typed, 40)!r}: expected a code such as en or de")


def given_moment(given: When | None, *, end: bool) -> datetime | None:
    """A day, minute or second counts whole, at either end of a span."""
    if given is None:
        return None
    typed = str(given).strip()
    try:
        if isinstance(given, timedelta):
            return datetime.now(UTC) - given
        if _AGE.fullmatch(typed):
            return datetime.now(UTC) - timedelta(seconds=seconds_of(typed, "age"))
        return moment_of(given, end=end)
    except (UsageError, OverflowError):
        examples = "2026-03-01 or 2026-03-01T12:00Z, or an age such as 7d"
        raise UsageError(f"bad date {one_line(typed, 80)!r}: expected one such as {examples}") from None


def _day(given: When | None) -> date | None:
    """Many pages name only the day, so that is what is compared, as the page and the user each wrote it."""
    if isinstance(given, date):
        return given.date() if isinstance(given, datetime) else given
    moment = given_moment(given, end=False)
    if isinstance(given, str) and ":" in given:
        raise UsageError(f"bad date {given!r}: publication is compared by the day, so leave out the time")
    return moment and moment.astimezone().date()


def _require_order(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise UsageError(f"the dates are the wrong way round: {first.isoformat()} is after {last.isoformat()}")
