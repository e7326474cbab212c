"""How much has been fetched, in all and of late."""

from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

import msgspec
from sqlalchemy import Connection, text

from longline.state.request_log import LoggedRequest

RATE_SECONDS = 30
OUTCOMES = ("stored", "redirected", "skipped", "failed", "gone", "recrawled")

_READ = text(f"""
    SELECT measure, sum(amount) AS total, max(at) AS last,
           coalesce(sum(amount) FILTER (WHERE at > now() - interval '{RATE_SECONDS} s'), 0) AS recent,
           date_part('epoch', now() - min(at) FILTER (WHERE at > now() - 2 * interval '{RATE_SECONDS} s')) AS busy_for
    FROM throughput GROUP BY 1
""")
_LAST_VISITS = text(f"""
    SELECT entries FROM request_log WHERE ended_at > now() - interval '{RATE_SECONDS} s' ORDER BY ended_at DESC LIMIT 50
""")
_IS_OLD = f"at < now() - 2 * interval '{RATE_SECONDS} s'"
_SUM = text(f"""
    WITH steps AS (
        DELETE FROM throughput WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM throughput WHERE {_IS_OLD} AND measure IN (
                SELECT measure FROM throughput WHERE {_IS_OLD} GROUP BY 1 HAVING count(*) > 1)
            FOR UPDATE SKIP LOCKED))
        RETURNING *
    )
    INSERT INTO throughput SELECT measure, sum(amount), max(at) FROM steps GROUP BY 1
""")


@dataclass(frozen=True)
class Rates:
    """A second."""

    pages: float
    requests: float
    bytes: float


@dataclass(frozen=True)
class Throughput:
    totals: dict[str, int]  # of each outcome, of requests and of bytes
    rates: Rates
    seconds: float  # over which the rates were taken
    last_page_at: datetime | None
    response_seconds: float  # the mean of the latest requests, or 0


def read_throughput(connection: Connection, visit_seconds: float) -> Throughput:
    rows = connection.execute(_READ).all()
    # A crawl that has just begun is not averaged with the quiet before it. Its first step came at the end of a visit.
    seconds = min(RATE_SECONDS, max([0, *(row.busy_for or 0 for row in rows)]) + visit_seconds)
    recent = {row.measure: float(row.recent) / seconds for row in rows}
    pages = sum(recent.get(outcome, 0.0) for outcome in OUTCOMES)
    return Throughput(
        dict.fromkeys((*OUTCOMES, "requests", "bytes"), 0) | {row.measure: int(row.total) for row in rows},
        Rates(round(pages, 3), round(recent.get("requests", 0.0), 3), round(recent.get("bytes", 0.0), 1)),
        seconds,
        max((row.last for row in rows if row.measure in OUTCOMES), default=None),
        _response_seconds(connection),
    )


def sum_throughput(connection: Connection) -> None:
    connection.execute(_SUM)


def _response_seconds(connection: Connection) -> float:
    visits = (msgspec.json.decode(entries, type=list[LoggedRequest]) for entries in connection.scalars(_LAST_VISITS))
    return fmean([request.seconds for requests in visits for request in requests] or [0])
