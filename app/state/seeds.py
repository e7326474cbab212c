"""Owns `seeds` and `scopes`: what a batch was given, and the sites that this lets it fetch."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.core.urls.keys import id_range
from longline.state.db.engine import as_array
from longline.state.purges import Purge

_ADD_SEEDS = text("""
    INSERT INTO seeds (batch_id, key, text, error, weight)
    SELECT :batch, key, text, error, weight
    FROM json_to_recordset(:seeds) AS s(key uuid, text text, error text, weight float8) ON CONFLICT DO NOTHING
""")
_WEIGHT = text("SELECT weight FROM seeds WHERE batch_id = :batch AND key = :id")
_AMONG = text("""
    SELECT key FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND key = ANY(CAST(:ids AS uuid[]))
""")
_REMOVE = "DELETE FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND {}"
_REMOVE_BATCH = text("DELETE FROM seeds WHERE batch_id = :batch; DELETE FROM scopes WHERE batch_id = :batch")
_ADD_SCOPES = text("""
    INSERT INTO scopes SELECT :batch, CAST(md5(key) AS uuid), key FROM unnest(CAST(:keys AS text[])) AS key
    ORDER BY 2 ON CONFLICT DO NOTHING
""")
_IN_SCOPE = text("""
    SELECT key FROM scopes
    WHERE batch_id = :batch AND digest = ANY(ARRAY(SELECT CAST(md5(key) AS uuid) FROM unnest(:keys) AS key))
""")
_OUTSIDE = text("""
    SELECT url_id FROM members JOIN urls ON id = url_id
    WHERE url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid) AND batch_id = :batch AND reason = 'scope'
      AND EXISTS (SELECT FROM unnest(CAST(:folders AS text[])) AS folder WHERE strpos(url, rtrim(folder, '/')) > 0)
""")
_HOP = text("""
    SELECT (SELECT url FROM urls WHERE id = :id), (SELECT parent FROM members WHERE url_id = :id AND batch_id = :batch),
           (SELECT status FROM pages WHERE url_id = :id)
""")
_ANSWERED = text("""
    SELECT url_id FROM members
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch AND reached AND state <> 'redirected'
""")


def add(connection: Connection, batch: int, seeds_as_json: str) -> None:
    """Each seed has a `key` and a `text`, and may have an `error` and a `weight`."""
    connection.execute(_ADD_SEEDS, {"batch": batch, "seeds": seeds_as_json})


def weight_of(connection: Connection, batch: int, url_id: str) -> float | None:
    return connection.execute(_WEIGHT, {"batch": batch, "id": url_id}).scalar_one_or_none()


def among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of the URLs that are seeds of any batch."""
    return set(connection.scalars(_AMONG, {"ids": as_array(ids)}))


def remove_purged(connection: Connection, purge: Purge) -> None:
    connection.execute(text(_REMOVE.format(purge.covers("key"))), purge.parameters)


def remove_batch(connection: Connection, batch: int) -> None:
    connection.execute(_REMOVE_BATCH, {"batch": batch})


def widen_scope(connection: Connection, batch: int, keys: Collection[str]) -> bool:
    """False if it had them all."""
    return connection.execute(_ADD_SCOPES, {"batch": batch, "keys": list(keys)}).rowcount > 0


def keys_in_scope(connection: Connection, batch: int, keys: Collection[str]) -> set[str]:
    return set(connection.scalars(_IN_SCOPE, {"batch": batch, "keys": list(keys)}))


def outside_scope(connection: Connection, batch: int, host: int, folders: Collection[str]) -> list[str]:
    """The host's URLs that were refused as out of scope, and may lie in one of the folders."""
    first, last = id_range(host)
    return list(connection.scalars(_OUTSIDE, {"batch": batch, "first": first, "last": last, "folders": list(folders)}))


def hop_of(connection: Connection, batch: int, url_id: str) -> tuple[str | None, str | None, int | None]:
    """Its URL, the id of the URL that led the batch to it, and its status."""
    url, parent, status = connection.execute(_HOP, {"batch": batch, "id": url_id}).one()
    return url, parent, status


def answered_as_pages(connection: Connection, batch: int, ids: Collection[str]) -> set[str]:
    """Those that the batch has fetched, and that do not redirect."""
    return set(connection.scalars(_ANSWERED, {"batch": batch, "ids": as_array(ids)}))
