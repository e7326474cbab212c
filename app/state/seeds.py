"""Owns `seeds` and `scopes`: what a batch was given, and the sites that this lets it fetch."""

from sqlalchemy import Connection, text

_REMOVE = text("""
    DELETE FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND key BETWEEN :first AND :last
""")


def remove_between(connection: Connection, first: str, last: str) -> None:
    connection.execute(_REMOVE, {"first": first, "last": last})
