"""Lists that come a page at a time. A page takes a bounded time, however large the corpus and rare the matches."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from sqlalchemy import Connection, text

from longline.core.errors import UsageError
from longline.query.document_filters import AMONG_BATCHES

T = TypeVar("T")

FIRST_ID = "0" * 32
SECONDS = 0.12  # after which no further window is begun
_LEAST_SCANNED = 2000  # so that the pages of a small corpus are full, however busy the machine
_LARGEST_WINDOW = 20_000
_FEW_URLS = 100_000
_SIZES = text(f"""
    SELECT coalesce(sum(count) FILTER (WHERE batch_id {AMONG_BATCHES}), 0), coalesce(sum(count), 0)
    FROM tallies WHERE batch_id > 0
""")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None  # the cursor of the next page; only its absence says that the list has ended


class Window(NamedTuple, Generic[T]):
    """What one look at the rows after a key has found."""

    found: Sequence[tuple[str, T]]  # by key, in order
    last: str | None  # the key up to which nothing else matches, or None if no row is left


def scan(look: Callable[[str, int, int], Window[T]], after: str, limit: int) -> Page[T]:
    """`look` takes a key, how many rows it may look at, and how many matches are wanted."""
    found: list[tuple[str, T]] = []
    size, scanned, ends_at = 2 * limit + 2, 0, time.monotonic() + SECONDS
    while True:
        window = look(after, size, limit + 1 - len(found))  # one more tells whether a page follows
        found += window.found
        if len(found) > limit:
            return Page([item for _, item in found[:limit]], found[limit - 1][0])
        scanned += size
        if window.last is None or (scanned >= _LEAST_SCANNED and time.monotonic() > ends_at):
            return Page([item for _, item in found], window.last)
        after = window.last
        if not window.found or window.found[-1][0] != after:  # or else it had more matches than were taken
            size = min(4 * size, _LARGEST_WINDOW)


def matching_ids(
    connection: Connection, rows: str, values: dict[str, object], after: str, size: int, most: int
) -> tuple[list[str], str | None]:
    """Of a window of `rows`, which selects `url_id` and `fits` after `:after` and in order. Also gives its last key."""
    query = text(f"""
        SELECT (array_agg(DISTINCT url_id ORDER BY url_id) FILTER (WHERE fits))[1 : {most}], count(*),
               (array_agg(url_id ORDER BY url_id DESC))[1]
        FROM ({rows}) looked_at
    """)
    ids, count, last = connection.execute(query, values | {"after": after, "size": size}).one()
    ids = ids or []
    return ids, ids[-1] if len(ids) == most else last if count >= size else None


def id_of(cursor: str | None) -> str:
    if cursor is not None and not re.fullmatch(r"[0-9a-f]{32}", cursor):
        raise UsageError("bad cursor: give the `next` of the page before, as it came")
    return cursor or FIRST_ID


def are_small(connection: Connection, batches: Sequence[int] | None) -> bool:
    """Whether it is quicker to sort all their URLs than to pass over those of the other batches."""
    if batches is None:
        return False
    own, everyones = connection.execute(_SIZES, {"batches": list(batches)}).one()
    return bool(own <= min(_FEW_URLS, everyones / 10))
