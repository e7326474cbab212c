"""Removes versions from the database. Their records are then dead, and wait for their files to be rewritten."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Engine, text

from longline.core.urls.keys import url_id
from longline.state.db.engine import as_json, transact
from longline.state.db.locks import REMOVAL_LOCK

T = TypeVar("T")

_CHUNK = 1000
_TAKE_TURN = text(f"SELECT pg_advisory_xact_lock({REMOVAL_LOCK})")


class Dead(NamedTuple):
    record: str
    url_id: str
    other_id: str | None = None  # a URL that the record names, or whose body it holds


# Waits for the stores that are about to rely on a body. Only a later statement sees their versions.
_LOCK_BODIES = text("""
    SELECT content_hash, record, url FROM bodies WHERE content_hash = ANY(:hashes) ORDER BY content_hash FOR UPDATE
""")
_DROP_UNUSED_BODIES = text("""
    DELETE FROM bodies b WHERE content_hash = ANY(:hashes)
      AND NOT EXISTS (SELECT FROM versions WHERE content_hash = b.content_hash) RETURNING content_hash
""")
_LEAVE_BODY = text("UPDATE bodies SET left_by = :url WHERE content_hash = :hash")
_BURY = text("""
    WITH removed AS (
        DELETE FROM records r USING json_to_recordset(:dead) AS d(record uuid, url_id uuid, other_id uuid)
        WHERE r.id = d.record RETURNING r.file_id, r.length, d.url_id, d.other_id
    )
    INSERT INTO dead_records (file_id, length, url_id, other_id) SELECT * FROM removed
""")


def in_turn(engine: Engine, step: Callable[[Connection], T]) -> T:
    """One transaction of retention or of a purge. They take turns step by step, so neither waits for a whole run."""

    def work(connection: Connection) -> T:
        connection.execute(_TAKE_TURN)
        return step(connection)

    return transact(engine, work)


def until_done(engine: Engine, step: Callable[[Connection], int]) -> int:
    """Repeats a step until it counts nothing, and gives the sum."""
    total = 0
    while count := in_turn(engine, step):
        total += count
    return total


def remove_confirmations(engine: Engine, condition: str, values: Mapping[str, Any]) -> int:
    def step(connection: Connection) -> int:
        rows = connection.execute(text(_delete_some("confirmations", condition, "record, url_id")), values).all()
        bury(connection, [Dead(*row) for row in rows])
        return len(rows)

    return until_done(engine, step)


def remove_versions(engine: Engine, condition: str, values: Mapping[str, Any]) -> int:
    """A response whose body other versions rely on stays until the last of them goes."""

    def step(connection: Connection) -> int:
        columns = "url_id, record, text_record, dom_record, content_hash"
        versions = connection.execute(text(_delete_some("versions", condition, columns)), values).all()
        hashes = {"hashes": list({version.content_hash for version in versions if version.content_hash})}
        bodies = {body.content_hash: body for body in connection.execute(_LOCK_BODIES, hashes)}
        unused = set(connection.scalars(_DROP_UNUSED_BODIES, hashes))
        dead: dict[str, Dead] = {}
        for page, record, text_record, dom_record, content_hash in versions:
            body = bodies.get(content_hash)
            holder = url_id(body.url) if body else None
            for conversion in filter(None, (text_record, dom_record)):
                dead[conversion] = Dead(conversion, page)
            if body and content_hash in unused:
                dead[body.record] = Dead(body.record, url_id(body.url), page)
            elif body and body.record == record:
                connection.execute(_LEAVE_BODY, {"url": page, "hash": content_hash})
                continue
            if record:
                dead.setdefault(record, Dead(record, page, holder))
        bury(connection, dead.values())
        return len(versions)

    return until_done(engine, step)


def bury(connection: Connection, dead: Collection[Dead]) -> None:
    if dead:
        connection.execute(_BURY, {"dead": as_json([record._asdict() for record in dead])})


def _delete_some(table: str, condition: str, columns: str) -> str:
    # The condition is repeated, as a ctid is unique only within a partition. IS TRUE keeps the plan a scan by ctid.
    return f"""
        DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table} WHERE {condition} LIMIT {_CHUNK}))
            AND ({condition}) IS TRUE
        RETURNING {columns}
    """
