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
