"""Writes damaged records off, and queues their pages such that a fetch must store them anew.

Each step leaves what the next check would find, so an interrupted run is finished by another.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.settings.model import Settings
from longline.pipeline.frontier.requeue import recrawl
from longline.pipeline.store.withdrawal import withdraw
from longline.query.verify.faults import Notebook
from longline.state.db.engine import as_array, as_json, transact
from longline.state.db.locks import ROUND_LOCK
from longline.state.warc.compaction import compact
from longline.state.warc.dead_records import Dead, bury, in_turn

_CHUNK = 1000
_NO_ID = "0" * 32
_PATIENCE = 90.0  # for the visits that hold damaged pages
_IDS = "ANY(CAST(:ids AS uuid[]))"

# Without its row here, the next response with this body is stored whole, and not as a revisit of the damaged one.
_BAD_BODIES = text(f"SELECT content_hash, record FROM bodies y JOIN bad ON id = y.record LIMIT {_CHUNK}")
_DROP_BODIES = text(f"DELETE FROM bodies WHERE content_hash = ANY(:hashes) AND record = {_IDS}")
_RELYING = text("""
    INSERT INTO hurt SELECT url_id, fetched_at FROM versions WHERE content_hash = ANY(:hashes) ON CONFLICT DO NOTHING
""")
_HURT = text(f"""
    SELECT url_id, fetched_at FROM hurt WHERE url_id IN (
        SELECT url_id FROM hurt WHERE url_id > CAST(:after AS uuid) ORDER BY 1 LIMIT {_CHUNK}) ORDER BY 1
""")
_DONE = text(f"DELETE FROM hurt WHERE url_id = {_IDS}")
_LEFT = text("SELECT count(DISTINCT url_id) FROM hurt")
# A visit under way may have asked conditionally, and its 304 would end the recrawl. No other can begin meanwhile.
_UNDER_WAY = text(f"""
    SELECT pg_advisory_xact_lock({ROUND_LOCK});
    SELECT url_id FROM claims JOIN visits ON token = visit WHERE url_id = {_IDS} AND expires_at > now()
""")
_WRITE_OFF = text("""
    WITH hurt AS (SELECT * FROM json_to_recordset(:rows) AS h(url_id uuid, fetched_at timestamptz)),
    lost AS (
        INSERT INTO losses SELECT url_id, fetched_at FROM hurt JOIN versions USING (url_id, fetched_at)
        ON CONFLICT DO NOTHING
    ), ended AS (
        UPDATE versions v SET superseded_at = greatest(p.version_at, v.fetched_at) FROM hurt JOIN pages p USING (url_id)
        WHERE (v.url_id, v.fetched_at) = (hurt.url_id, hurt.fetched_at) AND v.superseded_at IS NULL
          AND p.version_at <> v.fetched_at
    )
    SELECT DISTINCT p.url_id, (SELECT url FROM urls WHERE id = p.url_id) FROM hurt JOIN pages p USING (url_id)
    WHERE (hurt.fetched_at IS NULL OR hurt.fetched_at = p.version_at) AND p.reason IS DISTINCT FROM 'purged'
""")
# What is no document is asked for without conditions, and is replaced by whatever the answer is.
_MARK = text(f"""
    UPDATE pages p SET version_at = NULL WHERE url_id = {_IDS}
      AND NOT EXISTS (SELECT FROM versions v WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at));
    UPDATE pages SET state = 'failed', reason = 'damaged', detail = 'verify found its records damaged or missing',
        original = NULL, similarity = NULL, content_hash = NULL, bands = NULL, sketch = NULL
    WHERE url_id = {_IDS} AND state IN ('stored', 'duplicate')
""")
_BAD_CONFIRMATIONS = text("DELETE FROM confirmations USING bad WHERE record = bad.id")
_TAKE_BAD = text(f"DELETE FROM bad WHERE id IN (SELECT id FROM bad LIMIT {_CHUNK}) RETURNING id")
_HURT_FILES = text(f"""
    SELECT file_id, bool_or(kind = 'missing_file') AS missing FROM found WHERE file_id > :after
    GROUP BY 1 ORDER BY 1 LIMIT {_CHUNK}
""")
_FORGET_FILE = text("""
    WITH forgotten AS (
        DELETE FROM warc_files WHERE id = :file AND NOT EXISTS (SELECT FROM records WHERE file_id = :file) RETURNING id
    )
    DELETE FROM dead_records WHERE file_id IN (SELECT id FROM forgotten)
""")
_MAKE_URGENT = text(f"""
    INSERT INTO dead_records (file_id, length, url_id, urgent)
    SELECT id, 0, '{_NO_ID}', true FROM warc_files WHERE id = :file AND NOT replaced
""")


def mend(book: Notebook, settings: Settings) -> tuple[int, list[str]]:
    """Gives the number of pages queued, and a line for each thing that could not be done."""
    _drop_bodies(book)
    queued, deadline = _queue_pages(book, settings), time.monotonic() + _PATIENCE
    while left := book.value(_LEFT):
        if time.monotonic() > deadline:
            return queued, [f"{left:,} damaged pages are held by visits under way: run this again later"]
        time.sleep(0.2)
        queued += _queue_pages(book, settings)
    book.rows(_BAD_CONFIRMATIONS)
    while rows := book.rows(_TAKE_BAD):
        in_turn(book.engine, partial(bury, dead=[Dead(row.id, _NO_ID) for row in rows]))
    for file in _hurt_files(book):
        in_turn(book.engine, partial(_condemn, file))
    return queued, compact(book.engine, settings, only_urgent=True).troubles


def _drop_bodies(book: Notebook) -> None:
    while bodies := book.rows(_BAD_BODIES):
        hashes = [body.content_hash for body in bodies]
        in_turn(book.engine, partial(_drop_some_bodies, bodies))
        book.rows(_RELYING, hashes=hashes)  # those stored since the check, too


def _drop_some_bodies(bodies: Sequence[Row[Any]], connection: Connection) -> None:
    hashes, records = zip(*bodies, strict=True)
    connection.execute(_DROP_BODIES, {"hashes": list(hashes), "ids": as_array(records)})


def _queue_pages(book: Notebook, settings: Settings) -> int:
    queued, after = 0, _NO_ID
    while versions := book.rows(_HURT, after=after):
        done, count = transact(book.engine, partial(_queue_some, versions, settings))
        book.rows(_DONE, ids=as_array(done))
        queued, after = queued + count, versions[-1].url_id
    return queued


def _queue_some(versions: Sequence[Row[Any]], settings: Settings, connection: Connection) -> tuple[set[str], int]:
    pages = {version.url_id for version in versions}
    pages -= set(connection.scalars(_UNDER_WAY, {"ids": as_array(pages)}))
    rows = as_json([version._asdict() for version in versions if version.url_id in pages])
    present: dict[str, str] = dict(connection.execute(_WRITE_OFF, {"rows": rows}).all())
    if not present:
        return pages, 0
    withdraw(connection, present, _mark_damaged, settings)
    return pages, recrawl(connection, None, list(present.values()))


def _mark_damaged(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_MARK, {"ids": as_array(ids)})


def _hurt_files(book: Notebook) -> Iterator[Row[Any]]:
    after = 0
    while files := book.rows(_HURT_FILES, after=after):
        yield from files
        after = files[-1].file_id


def _condemn(file: Row[Any], connection: Connection) -> None:
    connection.execute(_FORGET_FILE if file.missing else _MAKE_URGENT, {"file": file.file_id})
