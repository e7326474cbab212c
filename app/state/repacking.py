"""Owns `repacking`: brings the pages of an upgraded corpus into the forms in which new ones are stored.

The older forms stay readable, so it goes in small committed steps, and may be interrupted or run beside a crawl.
"""

import time
from collections.abc import Callable

from sqlalchemy import Connection, Engine, text

from longline.state import bodies, link_lists, pages, versions
from longline.state.db.engine import as_array, transact
from longline.state.page_links import FOLLOWED, NOFOLLOW
from longline.state.signatures import SIGNATURE, signature_of

STEP = 200  # pages
_REPORT_SECONDS = 5

_IS_LEFT = text("SELECT EXISTS (SELECT FROM repacking)")
_TOTAL = text("SELECT coalesce(sum(count), 0) FROM tallies WHERE batch_id = 0")
_TAKE_TURN = text("SELECT first_id, done FROM repacking FOR UPDATE")
_NEXT = text(f"SELECT url_id FROM pages WHERE url_id >= :first ORDER BY url_id LIMIT {STEP + 1}")
_READ = text(f"""
    SELECT {SIGNATURE}, {FOLLOWED} AS followed, {NOFOLLOW} AS others FROM pages p
    WHERE url_id = ANY(CAST(:ids AS uuid[])) ORDER BY url_id
""")
_ADVANCE = text("UPDATE repacking SET first_id = :first, done = :done")
_FINISH = text("DELETE FROM repacking")


def is_left(connection: Connection) -> bool:
    return bool(connection.scalar(_IS_LEFT))


def repack(engine: Engine, notify: Callable[[str], None]) -> None:
    """Several processes may call it at once, and then take turns."""
    with engine.connect() as connection:
        total = int(connection.scalar(_TOTAL))
    report_at = 0.0
    while done := transact(engine, repack_some):
        if time.monotonic() >= report_at:
            notify(f"Packing the stored pages: {done:,} of {max(done, total):,} (safe to interrupt)")
            report_at = time.monotonic() + _REPORT_SECONDS
    if report_at:
        notify("The stored pages are packed. VACUUM FULL gives the freed space back to the system.")


def repack_some(connection: Connection) -> int | None:
    """How many pages are done, or None once all are."""
    from longline.state import bands  # loads numpy

    if not (turn := connection.execute(_TAKE_TURN).first()):
        return None
    ids = connection.scalars(_NEXT, {"first": turn.first_id}).all()
    pages.lock(connection, ids[:STEP])
    rows = connection.execute(_READ, {"ids": as_array(ids[:STEP])}).all()
    signatures = [signature_of(row) for row in rows]
    links = link_lists.share(connection, {row.url_id: (row.followed, row.others) for row in rows})
    pages.repack(connection, signatures, links)
    bands.regroup(connection, [page for page in signatures if page.sketch])
    bodies.repack(connection, versions.repack(connection, ids[:STEP]))
    if len(ids) <= STEP:
        connection.execute(_FINISH)
        return None
    done: int = turn.done + STEP
    connection.execute(_ADVANCE, {"first": ids[STEP], "done": done})
    return done
