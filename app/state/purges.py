"""Owns `purges`: the purges under way, and the purged hosts, whose pages must not be stored again."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, text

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
_REOPEN_HOSTS = text("DELETE FROM purges WHERE host_id = ANY(CAST(:hosts AS bigint[])) AND finished")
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


class PurgedRange(NamedTuple):
    first_id: str
    last_id: str
    finished: bool


def hold_off_stores(connection: Connection, host: int) -> None:
    connection.execute(_HOLD_OFF_STORES, {"host": host})


def of_hosts(connection: Connection, hosts: Collection[int]) -> list[PurgedRange]:
    """No further purge on these hosts can begin until the transaction ends."""
    return [PurgedRange(*row) for row in connection.execute(_PURGES, {"hosts": as_array(hosts)})]


def reopen_hosts(connection: Connection, hosts: Collection[int]) -> None:
    connection.execute(_REOPEN_HOSTS, {"hosts": as_array(hosts)})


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
