"""The report's ranked lists: hosts, duplicates, mirrors and traps."""

import heapq
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Engine

from longline.core.urls.keys import host_id
from longline.pipeline.frontier.trap_cuts import list_traps
from longline.query.document_filters import on_host
from longline.query.report.report_queries import ReportQueries, Top, url_of


@dataclass(frozen=True)
class Host:
    name: str
    pages: int
    stored: int
    duplicate: int
    failed: int
    size: int
    median_seconds: float | None


@dataclass(frozen=True)
class Copy:
    url: str
    exact: bool
    similarity: float | None


@dataclass(frozen=True)
class Original:
    url: str
    title: str | None
    copies: Top[Copy]


@dataclass(frozen=True)
class Mirror:
    host: str
    origin: str
    copies: int
    spared: int  # URLs that needed no fetch


@dataclass(frozen=True)
class TopTrap:
    host: str
    shape: str | None  # none for a path that repeats itself
    barren: int | None
    spared: int
    example: str | None


def top_hosts(queries: ReportQueries) -> Top[Host]:
    rows = queries.rows(f"""
        WITH top AS (
            SELECT host_of(url_id) AS id, count(*) AS pages, count(*) FILTER (WHERE state = 'stored') AS stored,
                   count(*) FILTER (WHERE state = 'duplicate') AS duplicate,
                   count(*) FILTER (WHERE state IN ('failed', 'gone')) AS failed, count(*) OVER () AS total
            FROM pages p WHERE reason IS DISTINCT FROM 'purged' AND {queries.reached("p.url_id")}
            GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT :limit
        )
        SELECT h.name, pages, stored, duplicate, failed, size, median, total FROM top JOIN hosts h USING (id), LATERAL (
            SELECT coalesce(sum(size), 0) AS size, percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds) AS median
            FROM versions v WHERE {on_host("v.url_id", "top.id")} AND superseded_at IS NULL AND record IS NOT NULL
              AND state IS DISTINCT FROM 'requisite' AND {queries.reached("v.url_id")}
        ) answers ORDER BY pages DESC, h.name
    """)
    return Top([Host(*row[:-1]) for row in rows], rows[0].total if rows else 0)


def top_duplicates(queries: ReportQueries) -> Top[Original]:
    rows = queries.rows(f"""
        WITH top AS MATERIALIZED (
            SELECT *, {url_of("id_of_original")} AS url, (
                SELECT title FROM pages o JOIN versions v ON (v.url_id, v.fetched_at) = (o.url_id, o.version_at)
                WHERE o.url_id = id_of_original) AS title
            FROM (SELECT original AS id_of_original, count(*) AS copies, count(*) OVER () AS total FROM pages p
                  WHERE original IS NOT NULL AND state = 'duplicate' AND {queries.reached("p.url_id")}
                  GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT :limit) counted
        )
        SELECT top.*, {url_of("c.url_id")} AS copy, c.reason = 'exact_duplicate' AS exact, c.similarity
        FROM top, LATERAL (
            SELECT url_id, reason, similarity FROM pages p
            WHERE original = id_of_original AND state = 'duplicate' AND {queries.reached("p.url_id")}
            ORDER BY url_id LIMIT :limit
        ) c ORDER BY copies DESC, top.url, copy
    """)
    originals = [
        Original(url, title, Top([Copy(row.copy, row.exact, row.similarity) for row in copies], count))
        for (url, title, count), copies in groupby(rows, lambda row: (row.url, row.title, row.copies))
    ]
    return Top(originals, rows[0].total if rows else 0)


def top_mirrors(queries: ReportQueries) -> Top[Mirror]:
    rows = queries.rows(f"""
        SELECT h.name, r.origin, copies, spared, count(*) OVER () AS total
        FROM mirrors r JOIN hosts h ON h.id = r.host_id, LATERAL (
            SELECT count(DISTINCT url_id) FILTER (WHERE state = 'duplicate') AS copies,
                   count(DISTINCT url_id) FILTER (WHERE reason = 'mirror') AS spared
            FROM members m WHERE {on_host("m.url_id", "h.id")} AND {queries.members}
        ) own WHERE r.marked AND {queries.visits_host("h.id")} ORDER BY copies + spared DESC, h.name LIMIT :limit
    """)
    return Top([Mirror(*row[:-1]) for row in rows], rows[0].total if rows else 0)


def top_traps(queries: ReportQueries, engine: Engine) -> Top[TopTrap]:
    """The shapes that kept URLs out, the most first, and then the cuts that have kept none out so far."""
    refusals = f"FROM members m WHERE reason = 'trap' AND {queries.members}"
    rows = queries.rows(f"""
        SELECT *, {url_of("CAST(example AS uuid)")} AS url, (SELECT name FROM hosts WHERE id = host) FROM (
            SELECT host_of(url_id) AS host, subject AS shape, count(DISTINCT url_id) AS spared,
                   min(CAST(url_id AS text)) AS example, count(*) OVER () AS total
            {refusals} GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT :limit
        ) top
    """)
    barren: dict[tuple[str, str | None], int | None] = {(row.name, row.shape): None for row in rows}
    total: int = rows[0].total if rows else 0
    unused: list[tuple[int, str, str]] = []
    is_unused = f"""
        SELECT {queries.visits_host(":host")} AND NOT EXISTS (
            SELECT {refusals} AND {on_host("m.url_id", "CAST(:host AS bigint)")} AND subject = :shape)
    """
    for cut in list_traps(engine):
        if (cut.host, cut.shape) in barren:
            barren[cut.host, cut.shape] = cut.barren_pages
        elif not cut.lifted and queries.rows(is_unused, host=host_id(cut.host), shape=cut.shape)[0][0]:
            total += 1
            unused = heapq.nlargest(queries.limit - len(rows), [*unused, (cut.barren_pages, cut.host, cut.shape)])
    traps = [TopTrap(row.name, row.shape, barren[row.name, row.shape], row.spared, row.url) for row in rows]
    return Top(traps + [TopTrap(host, name, pages, 0, None) for pages, host, name in unused], total)
