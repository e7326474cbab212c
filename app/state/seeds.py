"""Owns `seeds` and `scopes`: what a batch was given, and the sites that this lets it fetch."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

_ADD_SEEDS = text("""
    INSERT INTO seeds (batch_id, key, text, error, weight)
    SELECT :batch, key, text, error, weight
    FROM json_to_recordset(:seeds) AS s(key uuid, text text, error text, weight float8) ON CONFLICT DO NOTHING
""")
_WEIGHT = text("SELECT weight FROM seeds WHERE batch_id = :batch AND key = :id")
_AMONG = text("""
    SELECT key FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND key = ANY(CAST(:ids AS uuid[]))
""")
_REMOVE = text("""
    DELETE FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND key BETWEEN :first AND :last
""")
_ADD_SCOPES = text("""
    INSERT INTO scopes SELECT :batch, CAST(md5(key) AS uuid), key FROM unnest(CAST(:keys AS text[])) AS key
    ORDER BY 2 ON CONFLICT DO NOTHING
""")
_IN_SCOPE = text("""
    SELECT key FROM scopes
    WHERE batch_id = :batch AND digest = ANY(ARRAY(SELECT CAST(md5(key) AS uuid) FROM unnest(:keys) AS key))
""")


def add(connection: Connection, batch: int, seeds_as_json: str) -> None:
    """Each seed has a `key` and a `text`, and may have an `error` and a `weight`."""
    connection.execute(_ADD_SEEDS, {"batch": batch, "seeds": seeds_as_json})


def weight_of(connection: Connection, batch: int, url_id: str) -> float | None:
    return connection.execute(_WEIGHT, {"batch": batch, "id": url_id}).scalar_one_or_none()


def among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of the URLs that are seeds of any batch."""
    return set(connection.scalars(_AMONG, {"ids": as_array(ids)}))


def remove_between(connection: Connection, first: str, last: str) -> None:
    connection.execute(_REMOVE, {"first": first, "last": last})


def widen_scope(connection: Connection, batch: int, keys: Collection[str]) -> bool:
    """False if it had them all."""
    return connection.execute(_ADD_SCOPES, {"batch": batch, "keys": list(keys)}).rowcount > 0


def keys_in_scope(connection: Connection, batch: int, keys: Collection[str]) -> set[str]:
    return set(connection.scalars(_IN_SCOPE, {"batch": batch, "keys": list(keys)}))
