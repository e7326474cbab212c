"""The report's table of batches, and their seeds that gave nothing."""

from dataclasses import dataclass
from typing import Any

from longline.query.overview import list_batches
from longline.query.report.report_queries import ReportQueries, Top
from longline.query.url_status import STANDING


@dataclass(frozen=True)
class DeadSeed:
    url: str
    batch: str
    reason: str
    detail: str | None


def top_batches(queries: ReportQueries) -> Top[dict[str, Any]]:
    """The newest first."""
    found = list_batches(queries.connection, None, queries.batches)[::-1]
    return Top(found[: queries.limit], len(found))


def dead_seeds(queries: ReportQueries) -> Top[DeadSeed]:
    """Those that failed, were refused, or wait for a host in trouble. For a redirect, where that leads."""
    rows = queries.rows(f"""
        SELECT (SELECT url FROM urls WHERE id = url_id), batch, coalesce(reason, h.trouble, state),
               coalesce(rule, h.trouble_detail), count(*) OVER ()
        FROM ({STANDING} WHERE {queries.members} AND m.depth = 0 AND b.expires_at IS NULL
              AND m.state IN ('failed', 'gone', 'skipped', 'queued')) s
        LEFT JOIN hosts h ON h.id = host_of(url_id) AND state = 'queued' AND h.failing_since IS NOT NULL
        WHERE (state = 'gone' OR coalesce(reason, h.trouble) IS NOT NULL)
          AND coalesce(reason, '') NOT IN ('budget', 'cancelled', 'listing', 'paused', 'domain_budget', 'purged')
        ORDER BY batch_id DESC, 1 LIMIT :limit
    """)
    return Top([DeadSeed(*row[:4]) for row in rows], rows[0][4] if rows else 0)
