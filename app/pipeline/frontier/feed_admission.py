"""Adds sitemaps and feeds to a batch, and queues their first read."""

import re
from collections.abc import Iterable

from sqlalchemy import Connection, text

from longline.core.settings.model import Settings
from longline.core.urls.domains import without_www
from longline.core.urls.keys import host_id_of, listing_id
from longline.core.urls.refusals import Refusal
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.admission import add_hosts
from longline.pipeline.frontier.link_rules import Link, Rules, out_of_scope
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.policies.feed_discovery import Source
from longline.state.db.engine import as_array, as_json
from longline.state.host_queues import Lane, wake_batch

MOST_HOPS = 8  # indexes within indexes, and redirects
_FEEDS_A_HOST = 10  # that are taken from pages

_KNOWN = text("""
    SELECT url_id FROM listings WHERE batch_id = :batch AND url_id = ANY(CAST(:ids AS uuid[]))
""")
_FEEDS = "kind = 'feed'"
_DEEP_SITEMAPS = {2: ("hops = 2", 500), 3: ("hops > 2", 50)}  # the standard lets no index name another
_OF_HOST = """
    SELECT count(*) FROM listings WHERE batch_id = :batch AND {}
      AND url_id BETWEEN CAST(:host || repeat('0', 16) AS uuid) AND CAST(:host || repeat('f', 16) AS uuid)
"""
TO_FRONTIER = """
    INSERT INTO frontier (url_id, batch_id, host_id, kind, depth, merit, rank)
    SELECT url_id, batch_id, host_of(url_id), {kind}, depth, '{{}}', CASE kind WHEN 'feed' THEN -1 ELSE hops END
    FROM chosen WHERE state <> 'skipped' OR checked_at IS NOT NULL
    ON CONFLICT DO NOTHING RETURNING host_id, batch_id, kind, 0 AS used
"""
# A feed is worth its one request even when the batch's limits are spent: they may renew.
_ADD = text(f"""
    WITH chosen AS (
        INSERT INTO listings AS l (url_id, batch_id, url, kind, given, found_on, depth, hops, state, reason, detail)
        SELECT id, :batch, url, kind, found_on IS NULL, found_on, depth, hops,
               CASE WHEN reason IS NULL THEN 'queued' ELSE 'skipped' END, reason, detail
        FROM json_to_recordset(:rows)
            AS r(id uuid, url text, kind text, found_on text, depth int, hops int, reason text, detail text)
        ORDER BY id ON CONFLICT (url_id, batch_id) DO UPDATE SET
            given = excluded.given, found_on = excluded.found_on, depth = excluded.depth, digest = NULL,
            state = excluded.state, reason = excluded.reason, detail = excluded.detail
        WHERE (excluded.given AND (NOT l.given OR l.state = 'removed'))
           OR (l.state = 'skipped' AND l.checked_at IS NULL)
        RETURNING *
    )
    {TO_FRONTIER.format(kind="CASE kind WHEN 'feed' THEN 'poll' ELSE 'listing' END")}
""")
_SKIPPED = text("""
    SELECT url, kind, depth, found_on, hops FROM listings
    WHERE batch_id + 0 = :batch AND state = 'skipped' AND checked_at IS NULL
""")


def add_listings(connection: Connection, rules: Rules, settings: Settings, sources: Iterable[Source]) -> set[Lane]:
    """Returns the lanes that the caller must wake."""
    by_id = {listing_id(source.url): source for source in sources if len(source.url) <= settings.max_url_length}
    if not by_id:
        return set()
    known = set(connection.scalars(_KNOWN, {"batch": rules.id, "ids": as_array(by_id)}))
    new = {key: source for key, source in by_id.items() if key not in known or source.found_on is None}
    room: dict[tuple[str, str], int] = {}
    for key, source in list(new.items()):
        quota = (_FEEDS, _FEEDS_A_HOST) if source.kind == "feed" else _DEEP_SITEMAPS.get(min(source.hops, 3))
        if quota and source.found_on:
            host, (which, most) = key[:16], quota
            if (host, which) not in room:
                room[host, which] = most - connection.scalar(
                    text(_OF_HOST.format(which)), {"batch": rules.id, "host": host}
                )
            room[host, which] -= 1
            if room[host, which] < 0:
                del new[key]
    return _add(connection, rules, settings, new)


def judge_listings_again(connection: Connection, rules: Rules, settings: Settings) -> None:
    sources = {listing_id(row.url): Source(*row) for row in connection.execute(_SKIPPED, {"batch": rules.id})}
    wake_batch(connection, rules.id, _add(connection, rules, settings, sources))


def _add(connection: Connection, rules: Rules, settings: Settings, sources: dict[str, Source]) -> set[Lane]:
    if not sources:
        return set()
    outside = out_of_scope(connection, rules, [Link(key, s.url, s.depth, s.found_on) for key, s in sources.items()])
    rows = []
    for key, source in sources.items():
        refusal = _refusal(rules, settings, source, key in outside)
        rows.append(
            source._asdict() | {"id": key} | ({"reason": refusal.reason, "detail": refusal.rule} if refusal else {})
        )
    add_hosts(connection, {host_id_of(key): source.url for key, source in sources.items()}.items())
    return {(host, kind) for host, _, kind, _ in connection.execute(_ADD, {"batch": rules.id, "rows": as_json(rows)})}


def _refusal(rules: Rules, settings: Settings, source: Source, outside: bool) -> Refusal | None:
    if source.hops > MOST_HOPS:
        return Refusal("too_many_redirects", f"more than {MOST_HOPS} indexes and redirects lead to it")
    if source.found_on is None:
        return blocked(settings, source.url)
    # A host's sitemap lies at its root, whatever folder the batch keeps to.
    at_home = source.kind != "feed" and without_www(host_of(source.url)) == without_www(host_of(source.found_on))
    if outside and not at_home:
        return Refusal("scope", f"outside the seeds' {rules.scope}")
    if rules.max_depth is not None and source.depth >= rules.max_depth and source.depth > 0:
        return Refusal("depth", f"its entries would lie beyond max_depth, which is {rules.max_depth}")
    excluded = next((pattern for pattern in rules.exclude if re.search(pattern, source.url)), None)
    return Refusal("exclude", excluded) if excluded else blocked(settings, source.url)
