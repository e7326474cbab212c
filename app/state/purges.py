"""Keeps purged pages from being stored again."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, text

from longline.core.urls.keys import host_id_of
from longline.state.db.engine import as_array
from longline.state.db.locks import PURGE_LOCK

# For this long a reader's cache trusts the database's word that a version is kept. A purge outlasts it.
TRUSTED_SECONDS = 0.05

# A store shares its host's lock and a purge begins by taking it alone, so each store ends before it or knows of it.
_LOCK_KEY = f"{PURGE_LOCK}, hashint8(host)"
_HOLD_OFF_STORES = text(f"SELECT pg_advisory_xact_lock({_LOCK_KEY}) FROM CAST(:host AS bigint) AS host")
_PURGES = text(f"""
    SELECT pg_advisory_xact_lock_shared({_LOCK_KEY}) FROM unnest(CAST(:hosts AS bigint[])) AS host;
    SELECT first_id, last_id, finished FROM purges WHERE host_id = ANY(CAST(:hosts AS bigint[]))
""")
# A purge removes its URLs from the seeds, so any that is a seed was named since.
_SEEDS = text("""
    SELECT key FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND key = ANY(CAST(:ids AS uuid[]))
""")
_REOPEN_HOSTS = text("DELETE FROM purges WHERE host_id = ANY(CAST(:hosts AS bigint[])) AND finished")
_EMPTIED = """
    version_at status location canonical original similarity content_hash text_hash bands sketch links nofollow
"""
_MARK = text(f"""
    INSERT INTO pages (url_id, checked_at, attempts, state, reason, detail)
    SELECT id, now(), 0, 'skipped', 'purged', 'it was erased on request'
    FROM unnest(CAST(:ids AS uuid[])) AS id ORDER BY id
    ON CONFLICT (url_id) DO UPDATE SET checked_at = now(), misses = 0,
        {", ".join(f"{name} = excluded.{name}" for name in ("state", "reason", "detail", *_EMPTIED.split()))}
""")


def hold_off_stores(connection: Connection, host: int) -> None:
    connection.execute(_HOLD_OFF_STORES, {"host": host})


def purges_of_hosts(connection: Connection, ids: Collection[str]) -> Sequence[Row[Any]]:
    """No further purge of these pages can begin until the transaction ends."""
    return connection.execute(_PURGES, {"hosts": as_array({host_id_of(page) for page in ids})}).all()


def keep_out(
    connection: Connection, ids: Collection[str], before: Mapping[str, Row[Any]], purges: Sequence[Row[Any]]
) -> set[str]:
    """Those of the fetched pages that must not be stored. `before` has the rows of those that have one."""
    barred = {page for page, old in before.items() if old.reason == "purged"}
    barred |= {page for purge in purges for page in ids if purge.first_id <= page <= purge.last_id}
    if barred and all(purge.finished for purge in purges):
        named = set(connection.scalars(_SEEDS, {"ids": as_array(barred)}))
        if named and purges:
            connection.execute(_REOPEN_HOSTS, {"hosts": as_array({host_id_of(page) for page in named})})
        barred -= named
    mark_purged(connection, barred - before.keys())
    return barred


def mark_purged(connection: Connection, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_MARK, {"ids": as_array(ids)})


# ---- owners ----
_THIS_PURGE = "(host_id, first_id, last_id) = (:host, :first, :last)"
# Given a `Purge`. Its steps do nothing once another run has finished it.
IS_UNFINISHED = f"EXISTS (SELECT FROM purges WHERE {_THIS_PURGE} AND NOT finished)"

_BEGIN = text("""
    INSERT INTO purges VALUES (:first, :last, :host)
    ON CONFLICT (host_id, first_id, last_id) DO UPDATE SET finished = false
""")
_UNFINISHED = text("SELECT first_id, last_id, host_id FROM purges WHERE NOT finished")
_FINISH = text(f"""
    UPDATE purges SET finished = true WHERE {_THIS_PURGE}; DELETE FROM purges WHERE {_THIS_PURGE} AND first_id = last_id
""")


class Purge(NamedTuple):
    """Of the URLs with these ids or between them: one URL, or all of a host's."""

    first: str
    last: str
    host: int
    feed: str | None = None  # a lone URL's id as a sitemap or feed


def begin(connection: Connection, purge: Purge) -> None:
    """Waits for the host's stores that are under way, and makes the purge known to all later ones."""
    hold_off_stores(connection, purge.host)
    connection.execute(_BEGIN, purge._asdict())


def unfinished(connection: Connection) -> list[Purge]:
    """Those that are under way, or were interrupted."""
    return [Purge(*row) for row in connection.execute(_UNFINISHED)]


def finish(connection: Connection, purge: Purge) -> None:
    """A host's row stays, to keep its pages out. A lone URL's own row in `pages` does that."""
    connection.execute(_FINISH, purge._asdict())
