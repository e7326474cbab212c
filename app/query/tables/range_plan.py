"""Cuts a round into orders, one for each range of ids with something outdated. A range that has grown is split."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.query.tables.manifest import BEYOND_IDS, IdRange, Part
from longline.state.publications import Outdated

MOST_URLS = 50_000  # in a range
FEWEST_URLS = 1000  # in one that is cut only to give more workers something to do
_WANTED_RANGES = 16

OutdatedUrls = Iterable[tuple[str, int]]  # in the order of the ids, each with its bits of `Outdated`

# Requisites have versions and no page. Both keys give the ids in order.
_IDS = """
    SELECT DISTINCT url_id FROM (
        (SELECT url_id FROM pages WHERE {0} ORDER BY url_id)
        UNION ALL (SELECT url_id FROM versions WHERE {0} ORDER BY url_id)
    ) ids ORDER BY url_id
"""
_IN_RANGE = _IDS.format("url_id BETWEEN :first AND :last")
_ALL = text(_IDS.format("true")).execution_options(yield_per=5000)
_COUNT = text(f"SELECT count(*) FROM ({_IN_RANGE}) ids")
_CUTS = text(f"""
    SELECT url_id FROM (SELECT url_id, row_number() OVER (ORDER BY url_id) - 1 AS place FROM ({_IN_RANGE}) ids) placed
    WHERE place > 0 AND mod(place, :step) = 0 ORDER BY url_id
""")


class RangeOrder(Struct, frozen=True, kw_only=True):
    first: str
    end: str  # the first id beyond it
    old: dict[str, list[Part]]
    outdated: dict[str, int]
    files_moved: bool  # some WARC file has been rewritten
    is_split: bool  # the old files have rows of other ranges too


def all_urls(connection: Connection) -> OutdatedUrls:
    bits = Outdated.PAGE.value
    return ((url_id, bits) for url_id in connection.scalars(_ALL))


def count_urls(connection: Connection, first: str, end: str) -> int:
    return int(connection.scalar(_COUNT, _bounds(first, end)))


def range_orders(
    connection: Connection, ranges: Sequence[IdRange], outdated: OutdatedUrls, files_moved: bool
) -> Iterator[RangeOrder]:
    """A range without files always gets one. Only one range's ids are in memory."""
    firsts = [one.first for one in ranges]
    for old, end, urls in zip(ranges, [*firsts[1:], BEYOND_IDS], _grouped(outdated, firsts), strict=True):
        some = list(islice(urls, MOST_URLS + 1))
        if not (some or files_moved or not old.parts):
            continue
        starts = [old.first]
        if not old.parts or old.urls + len(some) > MOST_URLS:
            starts += _cuts(connection, old, end)
        for first, until, own in zip(starts, [*starts[1:], end], _grouped(chain(some, urls), starts), strict=True):
            yield RangeOrder(
                first=first,
                end=until,
                old=old.parts,
                outdated=dict(own),
                files_moved=files_moved,
                is_split=len(starts) > 1,
            )


def _cuts(connection: Connection, old: IdRange, end: str) -> Sequence[str]:
    """Into equal ranges that have room to grow."""
    urls = count_urls(connection, old.first, end)
    pieces = -(-urls // (MOST_URLS // 2)) if urls > MOST_URLS else 1
    if not old.parts:
        pieces = max(pieces, min(_WANTED_RANGES, urls // FEWEST_URLS))
    if pieces < 2:
        return []
    return connection.scalars(_CUTS, _bounds(old.first, end) | {"step": -(-urls // pieces)}).all()


def _grouped(urls: OutdatedUrls, firsts: Sequence[str]) -> Iterator[Iterator[tuple[str, int]]]:
    """For each range its own, to be used up before the next are asked for."""
    done = 0
    for number, group in groupby(urls, lambda url: bisect_right(firsts, url[0]) - 1):
        yield from (iter(()) for _ in range(done, number))
        yield group
        done = number + 1
    yield from (iter(()) for _ in range(done, len(firsts)))


def _bounds(first: str, end: str) -> dict[str, str]:
    return {"first": first, "last": "f" * 32 if end == BEYOND_IDS else f"{int(end, 16) - 1:032x}"}
