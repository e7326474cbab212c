"""Broken links: the URLs that failed, and every page whose stored link list leads to one."""

from dataclasses import dataclass
from itertools import groupby

from longline.query.document_filters import AMONG_BATCHES
from longline.query.report.report_queries import ReportQueries, Top, url_of
from longline.state.page_links import FOLLOWED, NOFOLLOW

# These failures are the crawler's own, and say nothing about the link.
_OUR_OWN = "'parse', 'handler', 'render', 'crash', 'proxy', 'damaged'"
_IS_BROKEN = f"""(({{0}}.state IN ('failed', 'gone') AND coalesce({{0}}.reason, '') NOT IN ({_OUR_OWN}))
                  OR {{0}}.reason = 'soft_404')"""
_LONGEST_CHAIN = 30


@dataclass(frozen=True)
class LinkingPage:
    url: str
    via: str | None  # what it links to, if that redirects to the broken URL


@dataclass(frozen=True)
class BrokenLink:
    url: str
    reason: str | None
    detail: str | None
    holders: Top[LinkingPage]


def broken_links(queries: ReportQueries) -> Top[BrokenLink]:
    """The most linked first. A batch's links count as broken whichever batch found that out."""
    rows = queries.rows(_query(queries))
    links = [
        BrokenLink(url, reason, detail, Top([LinkingPage(row.holder, row.via) for row in own if row.holder], holders))
        for (url, reason, detail, holders), own in groupby(rows, lambda row: tuple(row[:4]))
    ]
    return Top(links, rows[0].total if rows else 0)


def _query(queries: ReportQueries) -> str:
    # The lists are cut up as core/urls/packed_links.py packs them. `|| ''` reads a list from its TOAST table just once.
    return f"""
        WITH RECURSIVE chains(start, next, passed) AS (
            SELECT url_id, location, ARRAY[url_id] FROM pages WHERE state = 'redirected'
            UNION ALL
            SELECT c.start, p.location, c.passed || c.next FROM chains c JOIN pages p ON p.url_id = c.next
            WHERE p.state = 'redirected' AND c.next <> ALL(c.passed) AND cardinality(c.passed) < {_LONGEST_CHAIN}
        ), broken AS MATERIALIZED (
            SELECT url_id, reason, detail FROM pages p WHERE {_IS_BROKEN.format("p")}
            UNION ALL (
                SELECT DISTINCT ON (url_id) url_id, reason, detail FROM members m
                WHERE NOT reached AND {_IS_BROKEN.format("m")}
                  AND NOT EXISTS (SELECT FROM pages WHERE url_id = m.url_id) ORDER BY url_id, batch_id DESC)
            UNION ALL
            SELECT start, 'too_many_redirects', 'its redirects run in a circle' FROM chains WHERE next = start
        ), ways AS MATERIALIZED (
            SELECT uuid_send(url_id) AS key, url_id AS linked, url_id AS target FROM broken
            UNION ALL (
                SELECT DISTINCT ON (start) uuid_send(start), start, next FROM chains c JOIN broken b ON b.url_id = next
                WHERE NOT EXISTS (SELECT FROM broken WHERE url_id = c.start) ORDER BY start, cardinality(passed))
        ), links AS NOT MATERIALIZED (
            SELECT p.url_id AS holder,
                   CASE WHEN n < own THEN host || substr(packed, 5 + 8 * n, 8)
                        ELSE substr(packed, 5 + 16 * n - 8 * own, 16) END AS key
            FROM pages p, LATERAL (
                SELECT packed, substr(uuid_send(p.url_id), 1, 8) AS host, get_byte(packed, 0) * 16777216
                       + get_byte(packed, 1) * 65536 + get_byte(packed, 2) * 256 + get_byte(packed, 3) AS own
                FROM (VALUES ({FOLLOWED} || CAST('' AS bytea)), ({NOFOLLOW} || CAST('' AS bytea))) AS lists(packed)
                WHERE length(packed) > 4 OFFSET 0
            ) list, LATERAL (SELECT generate_series(0, own + (length(packed) - 4 - 8 * own) / 16 - 1) AS n) numbers
            WHERE EXISTS (SELECT FROM ways) AND {queries.reached("p.url_id")} OFFSET 0
        ), held AS MATERIALIZED (
            SELECT DISTINCT ON (target, holder) target, holder, nullif(linked, target) AS via
            FROM links JOIN ways USING (key) ORDER BY target, holder, linked <> target, linked
        ), top AS MATERIALIZED (
            SELECT *, {url_of("url_id")} AS url FROM (
                SELECT b.*, coalesce(holders, 0) AS holders, count(*) OVER () AS total FROM broken b
                LEFT JOIN (SELECT target, count(*) AS holders FROM held GROUP BY 1) counts ON target = b.url_id
                WHERE holders > 0 OR {_is_in_batch(queries)} ORDER BY 4 DESC, b.url_id LIMIT :limit) counted
        ), shown AS (
            SELECT * FROM (
                SELECT *, row_number() OVER (PARTITION BY target ORDER BY holder) AS place FROM held
                WHERE target IN (SELECT url_id FROM top)) numbered
            WHERE place <= :limit
        )
        SELECT url, reason, detail, holders, total, {url_of("s.holder")} AS holder, {url_of("s.via")} AS via
        FROM top LEFT JOIN shown s ON s.target = top.url_id ORDER BY holders DESC, url, 6
    """


def _is_in_batch(queries: ReportQueries) -> str:
    if queries.batches is None:
        return "true"
    return f"EXISTS (SELECT FROM members WHERE url_id = b.url_id AND batch_id {AMONG_BATCHES})"
