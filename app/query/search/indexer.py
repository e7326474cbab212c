"""Brings the index up to date. Each step commits a segment together with its place in the change feed."""

import logging
import time
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.core.errors import LonglineError
from longline.core.settings.storage_location import StorageLocation
from longline.core.units import count_of
from longline.query.changes import changed_pages
from longline.query.damage import Damage
from longline.query.graph.pagerank import refresh_ranks
from longline.query.search.index_state import FORMAT, in_turn, standing
from longline.query.search.segment_merge import merge_some
from longline.query.search.segments import Builder, Hashes
from longline.query.search.stored_segments import add_segment
from longline.query.search.unread import add_page, retry_some
from longline.state import search_tables
from longline.state.change_log import publish

log = logging.getLogger("longline")

Report = Callable[[int, int], None]  # the changes that are done, and how many there are

_MOST_CHANGES = 20_000  # of one step, as deletes do not fill a segment
_ALWAYS_RANKED = 5000  # documents; a larger corpus is ranked for a search only when its size has changed by a tenth
_REST = 60.0  # seconds before beat tries an unread page again

_PLACE = text("SELECT format, position, swept, expired FROM search_index, change_positions")
_HEAD = text("SELECT head FROM change_positions")
_LEFT = text("SELECT count(*) FROM changes WHERE position > (SELECT position FROM search_index) AND position <= :head")


def prepare_for_search(engine: Engine, storage: StorageLocation, report: Report, warn: Callable[[str], None]) -> None:
    """Catches up with pages and links, and warns of what the index still lacks."""
    now = standing(engine)
    lags = now.format != FORMAT or now.unpublished or now.behind
    if not now.writable:
        if now.format != FORMAT:
            raise LonglineError("there is no search index yet, and only a database user who may write can build it")
        if lags:
            warn("the search index lacks the latest changes, as this database user may only read")
    else:
        if lags:
            catch_up(engine, storage, report, warn=warn)
        if now.unread:
            _retry_unread(engine, storage, 0)
        now = _rank(engine, now)
    if now.unread:
        pages = count_of(now.unread, "page")
        warn(f"the search index lacks {pages} whose text is damaged or lost: run `longline verify`")


def _rank(engine: Engine, now: Row[Any]) -> Row[Any]:
    """Gives the index's standing afterwards."""
    if now.documents <= _ALWAYS_RANKED or abs(now.documents - now.ranked_pages) * 10 > now.ranked_pages:
        refresh_ranks(engine)
    if (now := standing(engine)).outranked:
        in_turn(engine, search_tables.copy_ranks)
    return now


def keep_up(engine: Engine, storage: StorageLocation, seconds: float) -> None:
    """For beat. It begins no step after this time, as its worker has pages to store."""
    deadline = time.monotonic() + seconds
    catch_up(engine, storage, lambda done, total: None, deadline)
    now = standing(engine)
    if now.unread:
        _retry_unread(engine, storage, _REST, deadline)
    if now.outranked:
        in_turn(engine, search_tables.copy_ranks)


def catch_up(
    engine: Engine,
    storage: StorageLocation,
    report: Report,
    deadline: float = inf,
    warn: Callable[[str], None] = log.warning,
) -> None:
    """Indexes what was committed before the call. A crawl that goes on meanwhile does not keep it from ending."""
    publish(engine)
    with engine.connect() as connection:
        head = connection.scalar(_HEAD)
    in_turn(engine, _mend)
    total = left = _count_left(engine, head)
    hashes, damage = Hashes(), Damage(engine, storage, warn)

    def step(connection: Connection) -> None:
        done = max(total - connection.scalar(_LEFT, {"head": head}), 0)  # others may have done some
        if done < total:
            _index_some(
                connection, storage, head, Builder(hashes), damage, partial(_report_within, report, done, total)
            )

    if total:
        report(0, total)
    while True:
        if left:
            in_turn(engine, step)
        while in_turn(engine, merge_some) and time.monotonic() < deadline:
            pass
        left = _count_left(engine, head)
        if not left or time.monotonic() >= deadline:
            break
    if total and not left:
        report(total, total)


def _retry_unread(engine: Engine, storage: StorageLocation, rest: float, deadline: float = inf) -> None:
    retry = partial(retry_some, storage, rest, Damage(engine, storage, lambda warning: None))  # each was named once
    while time.monotonic() < deadline and in_turn(engine, retry):
        pass


def _mend(connection: Connection) -> None:
    place = connection.execute(_PLACE).one()
    if place.format != FORMAT:
        search_tables.reset(connection, FORMAT)
    if place.format != FORMAT or place.expired > place.swept:
        search_tables.sweep(connection, place.expired)


def _count_left(engine: Engine, head: int) -> int:
    with engine.connect() as connection:
        return int(connection.scalar(_LEFT, {"head": head}))


def _report_within(report: Report, before: int, total: int, done: int) -> None:
    report(min(before + done, total - 1), total)  # the last is done only with the commit


def _index_some(
    connection: Connection,
    storage: StorageLocation,
    head: int,
    builder: Builder,
    damage: Damage,
    report: Callable[[int], None],
) -> None:
    pages, unread = [], []
    position = connection.execute(_PLACE).one().position
    for place, page, document in changed_pages(connection.engine, storage, position, head):
        position = place
        pages.append(page)
        if document and not add_page(builder, page, document, connection, damage):
            unread.append(page)
        report(len(pages))
        if builder.is_full or len(pages) == _MOST_CHANGES:
            break
    search_tables.advance(connection, pages, position)
    search_tables.note_unread(connection, pages, unread)
    add_segment(connection, builder.finish())
