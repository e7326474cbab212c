"""Reads the URLs that visits hold, with all that the fetch stage must know of each."""

from collections.abc import Collection, Iterator

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, text

from longline.core.batch import PriorityFeatures
from longline.core.requisites import Role
from longline.core.states import FeedKind
from longline.core.visit import PreviousFetch, Validators, VisitUrl
from longline.state.db.engine import as_array
from longline.state.page_readers import READER
from longline.state.requisite_uses import IS_ARCHIVED
from longline.state.requisites import IS_BARRED

_ASKS_AS = "jsonb_build_array({0}.settings -> 'user_agent', {0}.settings -> 'host_headers')"
# The batch that stored the page sends its host a header, such as a key, that this one does not.
_LACKS_HEADERS = """EXISTS (
    SELECT FROM batches o, jsonb_each(o.settings -> 'host_headers') AS own WHERE o.id = r.id
      AND split_part(lower(own.key), ':', 1) = (SELECT name FROM hosts WHERE id = f.host_id)
      AND own.value IS DISTINCT FROM b.settings -> 'host_headers' -> own.key)"""
# What a site refused to one agent says nothing of another. Else a page is fresh enough if it was fetched since the
# batch's `--max-age`, or for a recrawl since it came due.
_PAGES = text(f"""
    SELECT c.visit, c.url_id, (SELECT url FROM urls WHERE id = c.url_id), m.depth, m.parent, f.hops, f.tries, f.lost,
           CASE WHEN p.state IS NULL THEN false
                WHEN p.reason = 'purged' AND NOT EXISTS (SELECT FROM seeds WHERE (batch_id, key) = (:batch, c.url_id))
                THEN true
                WHEN NOT m.reached AND (p.state IN ('failed', 'gone', 'redirected') OR p.reason = 'wall') AND (
                    SELECT {_ASKS_AS.format("o")} <> {_ASKS_AS.format("b")} FROM batches o WHERE id = p.reader)
                THEN false
                WHEN f.kind = 'recrawl' THEN p.checked_at > f.due_at
                ELSE p.checked_at > coalesce(b.stale_before, '-infinity')
           END, f.kind = 'recrawl', f.merit, b.topic, m.period,
           CASE WHEN p.state IS NOT NULL THEN (
               SELECT json_build_object(
                   'age', date_part('epoch', now() - p.checked_at), 'is_document', p.state IN ('stored', 'duplicate'),
                   'status', p.status, 'digest', encode(p.text_hash, 'base64'), 'history', coalesce(k.history, '{{}}'),
                   'validators', json_build_object('etag', k.etag, 'last_modified', k.last_modified),
                   'pagerank', (SELECT pagerank * ranked_pages FROM ranks WHERE url_id = c.url_id),
                   'rendering', v.rendering, 'read_by', p.read_by, 'media_type', v.media_type,
                   'recipe', v.recipe, 'content_hash', encode(p.content_hash, 'base64'),
                   'dropped_type', CASE WHEN p.reason = 'not_html' THEN p.detail END,
                   'lacks_headers', {_LACKS_HEADERS}, 'in_no_batch', r.id IS NULL,
                   'checked_at', p.checked_at, 'archived', {IS_ARCHIVED},
                   'reader', CASE WHEN r.id <> :batch AND p.state IN ('stored', 'duplicate')
                             THEN json_build_object('own', CAST(r.settings AS text), 'command', r.command) END)
               FROM corpus {READER} LEFT JOIN checks k ON k.url_id = c.url_id
               LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (c.url_id, p.version_at)) END
    FROM claims c JOIN batches b ON b.id = :batch
    CROSS JOIN LATERAL (SELECT * FROM frontier WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) f
    CROSS JOIN LATERAL (SELECT * FROM members WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) m
    LEFT JOIN LATERAL (SELECT * FROM pages WHERE url_id = c.url_id OFFSET 0) p ON true
    WHERE c.visit = ANY(CAST(:tokens AS uuid[])) ORDER BY f.rank, f.position
""")
_FEEDS = text("""
    SELECT c.visit, l.url_id, l.url, l.depth, l.hops, f.tries, f.lost, coalesce(l.kind, 'unknown') AS kind,
           date_part('epoch', now() - l.checked_at) AS age, l.digest, l.etag, l.last_modified
    FROM claims c
    CROSS JOIN LATERAL (SELECT * FROM frontier WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) f
    CROSS JOIN LATERAL (SELECT * FROM listings WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) l
    WHERE c.visit = ANY(CAST(:tokens AS uuid[])) ORDER BY f.rank, f.position
""")
_REQUISITES = text(f"""
    SELECT c.visit, r.url_id, r.url, r.role, f.depth, f.tries, f.lost, r.status, r.etag, r.last_modified,
           r.state = 'stored' AS has_copy, date_part('epoch', now() - r.checked_at) AS age,
           (r.checked_at >= f.due_at AND (r.version_at IS NOT NULL OR r.checked_by = :batch)) IS TRUE
               OR r.url_id IS NULL OR {IS_BARRED} AS fresh_enough, c.url_id AS id
    FROM claims c
    CROSS JOIN LATERAL (SELECT * FROM frontier WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) f
    LEFT JOIN LATERAL (SELECT * FROM requisites WHERE url_id = c.url_id OFFSET 0) r ON true
    WHERE c.visit = ANY(CAST(:tokens AS uuid[])) ORDER BY f.rank, f.position
""")


def claimed_pages(connection: Connection, batch: int, tokens: Collection[str]) -> Iterator[tuple[str, VisitUrl]]:
    """Each with its visit's token, the best first."""
    rows = connection.execute(_PAGES, {"tokens": as_array(tokens), "batch": batch}).all()
    for token, *plain, features, topic, period, found in rows:
        previous = msgspec.convert(found, PreviousFetch) if found else None
        target = VisitUrl(*plain)
        yield (
            token,
            replace(target, features=PriorityFeatures(*features), topic=topic, previous=previous, period=period),
        )


def claimed_feeds(connection: Connection, batch: int, tokens: Collection[str]) -> Iterator[tuple[str, VisitUrl]]:
    for row in connection.execute(_FEEDS, {"tokens": as_array(tokens), "batch": batch}).all():
        validators = Validators(row.etag, row.last_modified)
        previous = PreviousFetch(row.age, True, digest=row.digest, validators=validators) if row.digest else None
        target = VisitUrl(row.url_id, row.url, row.depth, None, row.hops, row.tries, row.lost)
        yield row.visit, replace(target, previous=previous, feed_kind=FeedKind(row.kind))


def claimed_requisites(connection: Connection, batch: int, tokens: Collection[str]) -> Iterator[tuple[str, VisitUrl]]:
    """One that was erased meanwhile has no URL, and needs no request."""
    for row in connection.execute(_REQUISITES, {"tokens": as_array(tokens), "batch": batch}).all():
        validators = Validators(row.etag, row.last_modified)
        previous = PreviousFetch(row.age or 0.0, True, row.status, validators=validators) if row.has_copy else None
        target = VisitUrl(row.id, row.url or "", row.depth, None, 0, row.tries, row.lost, row.fresh_enough)
        yield row.visit, replace(target, previous=previous, role=Role(row.role or Role.MEDIA))
