"""Writes damaged records off, and queues their pages such that a fetch must store them anew.

Each step leaves what the next check would find, so an interrupted run is finished by another.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.settings.model import Settings
from longline.pipeline.frontier.requeue import fetch_requisites_anew, recrawl
from longline.pipeline.store.withdrawal import withdraw
from longline.query.verify.faults import FaultLog
from longline.state import bodies, losses, pages, requisites, versions
from longline.state.db.engine import as_array, as_json, transact
from longline.state.db.locks import ROUND_LOCK, take_lock
from longline.state.warc import warc_files
from longline.state.warc.compaction import compact
from longline.state.warc.removal_turns import in_turn
from longline.state.warc.warc_files import NO_ID, DeadRecord

_CHUNK = 1000
_PATIENCE = 90.0  # for the visits that hold damaged pages
_IDS = "ANY(CAST(:ids AS uuid[]))"

_BAD_BODIES = text(f"SELECT content_hash, record FROM bodies y JOIN bad_records ON id = y.record LIMIT {_CHUNK}")
_RELYING = text(f"""
    INSERT INTO damaged_versions SELECT url_id, fetched_at
    FROM unnest(CAST(:hashes AS bytea[])) AS hash JOIN versions v ON {bodies.has_body("v", "hash")}
    ON CONFLICT DO NOTHING
""")
_DAMAGED = text(f"""
    SELECT url_id, fetched_at FROM damaged_versions WHERE url_id IN (
        SELECT url_id FROM damaged_versions WHERE url_id > CAST(:after AS uuid) ORDER BY 1 LIMIT {_CHUNK}) ORDER BY 1
""")
_DONE = text(f"DELETE FROM damaged_versions WHERE url_id = {_IDS}")
_LEFT = text("SELECT count(DISTINCT url_id) FROM damaged_versions")
_UNDER_WAY = text(
    f"SELECT url_id FROM claims JOIN visits ON token = visit WHERE url_id = {_IDS} AND expires_at > now()"
)
# The pages whose present version is among the damaged, or is missing.
_TO_FETCH = text("""
    SELECT DISTINCT p.url_id, (SELECT url FROM urls WHERE id = p.url_id)
    FROM json_to_recordset(:rows) AS r(url_id uuid, fetched_at timestamptz) JOIN pages p USING (url_id)
    WHERE (r.fetched_at IS NULL OR r.fetched_at = p.version_at) AND p.reason IS DISTINCT FROM 'purged'
""")
_TAKE_BAD = text(f"DELETE FROM bad_records WHERE id IN (SELECT id FROM bad_records LIMIT {_CHUNK}) RETURNING id")
_DAMAGED_FILES = text(f"""
    SELECT file_id, bool_or(kind = 'missing_file') AS missing FROM found WHERE file_id > :after
    GROUP BY 1 ORDER BY 1 LIMIT {_CHUNK}
""")


def repair(log: FaultLog, settings: Settings) -> tuple[int, list[str]]:
    """Gives the number of pages queued, and a line for each thing that could not be done."""
    _drop_bodies(log)
    queued, deadline = _queue_pages(log, settings), time.monotonic() + _PATIENCE
    while left := log.value(_LEFT):
        if time.monotonic() > deadline:
            return queued, [f"{left:,} damaged pages are held by visits under way: run this again later"]
        time.sleep(0.2)
        queued += _queue_pages(log, settings)
    log.run(versions.remove_damaged_confirmations)
    while rows := log.rows(_TAKE_BAD):
        in_turn(log.engine, partial(warc_files.mark_dead, dead=[DeadRecord(row.id, NO_ID) for row in rows]))
    after = 0
    while files := log.rows(_DAMAGED_FILES, after=after):
        for file in files:
            discard = warc_files.remove_if_empty if file.missing else warc_files.hurry_rewrite
            in_turn(log.engine, partial(discard, file=file.file_id))
        after = files[-1].file_id
    return queued, compact(log.engine, settings, only_urgent=True).troubles


def _drop_bodies(log: FaultLog) -> None:
    """So that the next response with such a body is not stored as a revisit of the damaged one."""
    log.run(versions.disown_damaged_bodies)
    while lost_bodies := {body.content_hash: body.record for body in log.rows(_BAD_BODIES)}:
        in_turn(log.engine, partial(bodies.remove_bodies, records=lost_bodies))
        log.rows(_RELYING, hashes=list(lost_bodies))  # those stored since the check, too


def _queue_pages(log: FaultLog, settings: Settings) -> int:
    queued, after = 0, NO_ID
    while damaged := log.rows(_DAMAGED, after=after):
        done, count = transact(log.engine, partial(_queue_some, damaged, settings))
        log.rows(_DONE, ids=as_array(done))
        queued, after = queued + count, damaged[-1].url_id
    return queued


def _queue_some(damaged: Sequence[Row[Any]], settings: Settings, connection: Connection) -> tuple[set[str], int]:
    """A visit under way may have asked conditionally, and its 304 would end the recrawl, so its pages must wait."""
    take_lock(connection, ROUND_LOCK)  # no other visit can begin meanwhile
    ids = {version.url_id for version in damaged}
    ids -= set(connection.scalars(_UNDER_WAY, {"ids": as_array(ids)}))
    keys = [version._asdict() for version in damaged if version.url_id in ids]
    to_fetch: dict[str, str] = dict(connection.execute(_TO_FETCH, {"rows": as_json(keys)}).all())
    versions.supersede_strays(connection, keys)
    losses.add(connection, keys)
    queued = fetch_requisites_anew(connection, requisites.mark_damaged(connection, keys))
    if not to_fetch:
        return ids, queued
    withdraw(connection, to_fetch, pages.mark_damaged, settings)
    return ids, queued + recrawl(connection, None, list(to_fetch.values()))
