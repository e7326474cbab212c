"""Owns `purges`: the purges under way, and the purged hosts, whose pages must not be stored again."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, text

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
_BARRED = text("""
    SELECT id FROM unnest(CAST(:ids AS uuid[])) AS id WHERE (SELECT reason = 'purged' FROM pages WHERE url_id = id)
       OR EXISTS (SELECT FROM purges WHERE host_id = host_of(id) AND id BETWEEN first_id AND last_id)
""")
_REOPEN_HOSTS = text("DELETE FROM purges WHERE host_id = ANY(CAST(:hosts AS bigint[])) AND finished")
_THIS_PURGE = "(host_id, first_id, last_id) = (host_of(CAST(:first AS uuid)), :first, :first_end)"
# Given a `Purge`'s parameters. Its steps do nothing once another run has finished it.
IS_UNFINISHED = f"EXISTS (SELECT FROM purges WHERE {_THIS_PURGE} AND NOT finished)"

_ROWS = "unnest(CAST(:firsts AS uuid[]), CAST(:lasts AS uuid[])) AS r(first_id, last_id)"
_BEGIN = text(f"""
    INSERT INTO purges AS p (first_id, last_id, host_id, bars) SELECT *, host_of(first_id), :bars FROM {_ROWS}
    ON CONFLICT (host_id, first_id, last_id) DO UPDATE SET finished = false, bars = p.bars OR excluded.bars
""")
_UNFINISHED = text("SELECT first_id, last_id, bars FROM purges WHERE NOT finished")
_OF_ROWS = "(p.host_id, p.first_id, p.last_id) = (host_of(r.first_id), r.first_id, r.last_id)"
_FINISH_HOST = text(f"UPDATE purges p SET finished = true FROM {_ROWS} WHERE {_OF_ROWS}")
_FINISH_URLS = text(f"DELETE FROM purges p USING {_ROWS} WHERE {_OF_ROWS} RETURNING p.first_id, p.bars")


class PurgedRange(NamedTuple):
    first_id: str
    last_id: str
    finished: bool


def hold_off_stores(connection: Connection, host: int) -> None:
    connection.execute(_HOLD_OFF_STORES, {"host": host})


def of_hosts(connection: Connection, hosts: Collection[int]) -> list[PurgedRange]:
    """No further purge on these hosts can begin until the transaction ends."""
    return [PurgedRange(*row) for row in connection.execute(_PURGES, {"hosts": as_array(hosts)})]


def barred_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """The URLs that were purged, or are of a host that was."""
    return set(connection.scalars(_BARRED, {"ids": as_array(ids)}))


def reopen_hosts(connection: Connection, hosts: Collection[int]) -> None:
    connection.execute(_REOPEN_HOSTS, {"hosts": as_array(hosts)})


class Purge(NamedTuple):
    """Of all of a host's URLs, whose ids run from `first` to `last`, or `only` of some URLs."""

    first: str
    last: str
    only: tuple[str, ...] = ()
    bars: bool = True  # whether they are kept from coming back

    @classmethod
    def of_urls(cls, ids: Collection[str], *, bars: bool = True) -> "Purge":
        return cls(min(ids), max(ids), tuple(sorted(ids)), bars)

    @property
    def spans(self) -> list[tuple[str, str]]:
        return [(one, one) for one in self.only] or [(self.first, self.last)]

    def covers(self, column: str) -> str:
        """As SQL, which takes `parameters`."""
        return f"{column} = ANY(CAST(:only AS uuid[]))" if self.only else f"{column} BETWEEN :first AND :last"

    @property
    def parameters(self) -> dict[str, str]:
        first_end = self.first if self.only else self.last
        return {"first": self.first, "last": self.last, "first_end": first_end, "only": as_array(self.only)}


def begin(connection: Connection, purge: Purge) -> None:
    """Waits for the hosts' stores that are under way, and makes the purge known to all later ones."""
    for host in sorted({host_id_of(first) for first, _ in purge.spans}):
        hold_off_stores(connection, host)
    connection.execute(_BEGIN, _rows(purge) | {"bars": purge.bars})


def unfinished(connection: Connection) -> list[Purge]:
    """Those that are under way, or were interrupted."""
    rows = connection.execute(_UNFINISHED)
    return [Purge(first, last, (first,) if first == last else (), bars) for first, last, bars in rows]


def finish(connection: Connection, purge: Purge) -> list[str]:
    """A host's row stays, to keep its pages out; a URL's row in `pages` does that. Gives the URLs not barred."""
    if not purge.only:
        connection.execute(_FINISH_HOST, _rows(purge))
        return []
    return [page for page, bars in connection.execute(_FINISH_URLS, _rows(purge)) if not bars]


def _rows(purge: Purge) -> dict[str, object]:
    firsts, lasts = zip(*purge.spans, strict=True)
    return {"firsts": as_array(firsts), "lasts": as_array(lasts)}
