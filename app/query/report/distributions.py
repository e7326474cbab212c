"""How a crawl's pages are spread over time, depth and response time."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from longline.query.report.report_queries import ReportQueries

DEEPEST = 20  # deeper pages share a column
RESPONSE_EDGES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0)
_MOST_STEPS = 72
_DAY = 86_400
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, _DAY, 2 * _DAY)

Columns = list[Counter[str]]  # in each, the pages by state


@dataclass(frozen=True)
class Timeline:
    first: datetime
    last: datetime
    start: datetime  # of the first column
    step: timedelta
    columns: Columns


@dataclass(frozen=True)
class ResponseTimes:
    counts: list[int]  # under the first edge, between each two, and over the last
    median: float
    slow: float  # the 95th percentile
    slowest: float


def timeline(queries: ReportQueries) -> Timeline | None:
    """Every answer that is still on record: versions, 304s, and the last answers of pages that have no version."""
    answers = f"""
        SELECT v.fetched_at AS at, CASE WHEN v.fetched_at = p.version_at THEN p.state ELSE v.state END AS state
        FROM versions v JOIN pages p USING (url_id) WHERE {queries.reached("v.url_id")}
        UNION ALL SELECT fetched_at, 'unchanged' FROM confirmations c
        WHERE version_at IS NOT NULL AND {queries.reached("c.url_id")}
          AND NOT EXISTS (SELECT FROM requisites WHERE url_id = c.url_id)
        UNION ALL SELECT checked_at, state FROM pages p
        WHERE version_at IS NULL AND reason IS DISTINCT FROM 'purged' AND {queries.reached("p.url_id")}
    """
    first, last = queries.rows(f"SELECT min(at), max(at) FROM ({answers}) a")[0]
    if first is None:
        return None
    least = (last - first).total_seconds() / (_MOST_STEPS - 1)
    step = next((step for step in _STEPS if step >= least), 7 * _DAY * math.ceil(least / (7 * _DAY)))
    start = first.timestamp() // step * step
    columns: Columns = [Counter() for _ in range(int((last.timestamp() - start) // step) + 1)]
    counts = (
        f"SELECT floor((date_part('epoch', at) - :start) / :step), state, count(*) FROM ({answers}) a GROUP BY 1, 2"
    )
    for place, state, count in queries.rows(counts, start=start, step=step):
        columns[int(place)][state] += count
    return Timeline(first, last, datetime.fromtimestamp(start, UTC), timedelta(seconds=step), columns)


def depths(queries: ReportQueries) -> Columns:
    """The pages that were requested, each at its least depth."""
    rows = queries.rows(f"""
        SELECT least(depth, {DEEPEST}), state, count(*) FROM (
            SELECT min(depth) AS depth, min(state) AS state FROM members m
            WHERE reached AND {queries.members} GROUP BY url_id
        ) pages GROUP BY 1, 2
    """)
    columns: Columns = [Counter() for _ in range(max((row[0] for row in rows), default=-1) + 1)]
    for depth, state, count in rows:
        columns[depth][state] += count
    return columns


def response_times(queries: ReportQueries) -> ResponseTimes | None:
    timed = f"FROM versions v WHERE record IS NOT NULL AND {queries.reached('v.url_id')}"
    counts = [0] * (len(RESPONSE_EDGES) + 1)
    bucketed = f"SELECT width_bucket(seconds, CAST(:edges AS real[])), count(*) {timed} GROUP BY 1"
    for place, count in queries.rows(bucketed, edges=list(RESPONSE_EDGES)):
        counts[place] = count
    if not any(counts):
        return None
    marks = queries.rows(f"SELECT percentile_disc(ARRAY[0.5, 0.95, 1]) WITHIN GROUP (ORDER BY seconds) {timed}")[0][0]
    return ResponseTimes(counts, *marks)
