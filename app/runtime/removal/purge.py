"""Erases a URL or a host on request. The request is committed first, so that any later run can finish it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import feed_id, host_id_of, url_id
from longline.pipeline.store.withdrawal import withdraw
from longline.query.search.index_purge import erase_words
from longline.query.url_lookup import meant_urls
from longline.state.db.engine import as_array, transact
from longline.state.db.locks import ROUND_LOCK
from longline.state.pages import mark_purged
from longline.state.purges import TRUSTED_SECONDS, hold_off_stores
from longline.state.warc.body_successors import hand_on_bodies
from longline.state.warc.compaction import compact
from longline.state.warc.dead_records import in_turn, remove_confirmations, remove_versions
from longline.state.warc.folder_writer import cut_uncommitted_bytes
from longline.state.warc.object_writer import sweep_orphans

_CHUNK = 1000

Span = Mapping[str, Any]  # the `first` and `last` id of the URLs, their `host`, and a lone one's id as a `listing`


@dataclass(frozen=True, kw_only=True)
class PurgeReport:
    urls: int
    versions: int
    files: int  # rewritten or deleted
    bytes_freed: int


_IN_SPAN = "url_id BETWEEN :first AND :last"
_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_THIS_PURGE = "(host_id, first_id, last_id) = (:host, :first, :last)"
_IS_OPEN = f"EXISTS (SELECT FROM purges WHERE {_THIS_PURGE} AND NOT finished)"
_KNOWN = text("""
    SELECT EXISTS (SELECT FROM urls WHERE id BETWEEN :first AND :last)
        OR EXISTS (SELECT FROM listings WHERE url_id = :listing)
""")
_BEGIN = text("""
    WITH unnamed AS (
        DELETE FROM seeds WHERE batch_id = ANY(ARRAY(SELECT id FROM batches)) AND key BETWEEN :first AND :last
    ), unlisted AS (
        UPDATE listings SET state = 'removed', due_at = NULL WHERE url_id BETWEEN :first AND :last OR url_id = :listing
    )
    INSERT INTO purges VALUES (:first, :last, :host)
    ON CONFLICT (host_id, first_id, last_id) DO UPDATE SET finished = false
""")
_UNFINISHED = text("SELECT first_id AS first, last_id AS last, host_id AS host FROM purges WHERE NOT finished")
_URLS = text(f"""
    SELECT id FROM urls WHERE id BETWEEN :first AND :last AND (CAST(:after AS uuid) IS NULL OR id > :after)
      AND {_IS_OPEN} ORDER BY id LIMIT {_CHUNK}
""")
_FORGET = text(f"""
    WITH unranked AS (DELETE FROM ranks WHERE {_OF_IDS}), unchecked AS (DELETE FROM checks WHERE {_OF_IDS})
    UPDATE members SET reached = true, state = 'skipped', reason = 'purged', detail = NULL, topic_score = NULL,
        due_at = NULL
    WHERE {_OF_IDS} AND (reached OR state = 'queued')
""")
# Between the dispatcher's rounds. A URL that a visit holds leaves the frontier with that visit.
_DEQUEUE = text(f"""
    SELECT pg_advisory_xact_lock({ROUND_LOCK});
    DELETE FROM frontier f WHERE {_OF_IDS} AND NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)
""")
# This includes what retention removed earlier, and has not yet found worth a rewrite.
_FINISH = text(f"""
    UPDATE dead_records SET urgent = true WHERE {_IN_SPAN} OR other_id BETWEEN :first AND :last;
    UPDATE purges SET finished = true WHERE {_THIS_PURGE};
    DELETE FROM purges WHERE {_THIS_PURGE} AND first_id = last_id
""")


def purge(engine: Engine, settings: Settings, url_or_host: str) -> PurgeReport:
    """Returns only once the bytes are gone from the WARC files."""
    with engine.connect() as connection:
        spans = [span for span in _spans_of(url_or_host) if connection.scalar(_KNOWN, span)]
    if not spans:
        raise LonglineError(f"nothing to purge: the corpus does not know {one_line(url_or_host, 200)}")
    for span in spans:
        transact(engine, partial(_begin, span))
    try:
        counts = [_carry_out(engine, settings, span) for span in spans]
    except (LonglineError, OSError) as error:
        raise _unfinished([str(error)]) from None
    time.sleep(TRUSTED_SECONDS)
    compacted = compact(engine, settings, only_urgent=True)
    if compacted.troubles:
        raise _unfinished(compacted.troubles)
    urls, versions = map(sum, zip(*counts, strict=True))
    return PurgeReport(urls=urls, versions=versions, files=compacted.files, bytes_freed=compacted.bytes_freed)


def resume_purges(engine: Engine, settings: Settings) -> None:
    """Leaves the files to the caller's compaction."""
    with engine.connect() as connection:
        spans = [row._asdict() for row in connection.execute(_UNFINISHED)]
    for span in spans:
        _carry_out(engine, settings, span)


def _spans_of(typed: str) -> list[Span]:
    """A name alone is a host."""
    urls = meant_urls(typed)
    ids = [url_id(url) for url in urls]
    host = host_id_of(ids[0])
    if any(mark in typed for mark in "/\\?#"):
        return [
            {"first": page, "last": page, "host": host, "listing": feed_id(url)}
            for page, url in zip(ids, urls, strict=True)
        ]
    if ":" in typed.rpartition("]")[2]:
        raise UsageError(f"a host is purged on all its ports: give it without one, or give a whole URL: {urls[-1]}")
    return [{"first": ids[0][:16] + "0" * 16, "last": ids[0][:16] + "f" * 16, "host": host, "listing": None}]


def _begin(span: Span, connection: Connection) -> None:
    hold_off_stores(connection, span["host"])
    connection.execute(_BEGIN, span)


def _carry_out(engine: Engine, settings: Settings, span: Span) -> tuple[int, int]:
    """Each step may be repeated, and does nothing once another run has finished the purge."""
    urls = 0
    after: str | None = None
    while ids := in_turn(engine, partial(_withdraw_pages, settings, span, after)):
        transact(engine, partial(_dequeue, ids))
        urls, after = urls + len(ids), ids[-1]
    erase_words(engine, span["first"], span["last"])
    erased = f"{_IN_SPAN} AND {_IS_OPEN}"
    remove_confirmations(engine, erased, span)
    versions = remove_versions(engine, erased, span)
    hand_on_bodies(engine, settings, span)
    cut_uncommitted_bytes(engine, settings.storage.folder)
    sweep_orphans(engine, settings.storage, wait=True)
    in_turn(engine, lambda db: db.execute(_FINISH, span))
    return urls, versions


def _withdraw_pages(settings: Settings, span: Span, after: str | None, connection: Connection) -> Sequence[str]:
    """Takes the next URLs out of the corpus."""
    ids = connection.scalars(_URLS, {**span, "after": after}).all()
    withdraw(connection, ids, mark_purged, settings)
    connection.execute(_FORGET, {"ids": as_array(ids)})
    return ids


def _dequeue(ids: Sequence[str], connection: Connection) -> None:
    connection.execute(_DEQUEUE, {"ids": as_array(ids)})


def _unfinished(troubles: Sequence[str]) -> LonglineError:
    more = f" (and {len(troubles) - 1:,} more files)" if len(troubles) > 1 else ""
    return LonglineError(f"the pages are withdrawn, but bytes remain: {troubles[0]}{more}; mend that and purge again")
