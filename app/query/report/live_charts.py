"""The charts that are quick enough for a page which keeps refreshing."""

from collections import Counter
from datetime import timedelta

from psycopg2.errors import QueryCanceled
from sqlalchemy import Connection, text
from sqlalchemy.exc import OperationalError

from longline.query.document_filters import AMONG_BATCHES
from longline.query.report.charts import Chart, time_chart
from longline.query.report.distributions import Columns, Timeline, timeline
from longline.query.report.report_queries import ReportQueries
from longline.state.db.engine import database_time
from longline.state.throughput import OUTCOMES, RATE_SECONDS

_STEP = timedelta(seconds=2)
_STEPS = RATE_SECONDS  # older rows of `throughput` are summed up
_MOST_PAGES = 20_000
_RECENT = text(f"""
    SELECT floor(date_part('epoch', at - :start) / {_STEP.total_seconds()}), measure, sum(amount) FROM throughput
    WHERE at >= :start AND at <= now() AND measure = ANY(:outcomes) GROUP BY 1, 2 HAVING sum(amount) > 0
""")
_PAGES = text(f"SELECT coalesce(sum(count), 0) FROM tallies WHERE batch_id {AMONG_BATCHES} AND state <> 'queued'")
_BEGIN = text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL statement_timeout = 120")


def last_minute(connection: Connection) -> Chart | None:
    """None if nothing was fetched."""
    now = database_time(connection)
    start = now.replace(second=now.second // 2 * 2, microsecond=0) - (_STEPS - 1) * _STEP
    columns: Columns = [Counter() for _ in range(_STEPS)]
    for place, outcome, count in connection.execute(_RECENT, {"start": start, "outcomes": list(OUTCOMES)}):
        columns[int(place)][outcome] += int(count)
    return time_chart(Timeline(start, now, start, _STEP, columns), OUTCOMES) if any(columns) else None


def pages_over_time(connection: Connection, batches: list[int] | None) -> Chart | None:
    """The report's chart. None if there are no pages, or too many to count at once."""
    if connection.scalar(_PAGES, {"batches": batches or [0]}) > _MOST_PAGES:
        return None
    connection.rollback()
    try:
        connection.execute(_BEGIN)
        found = timeline(ReportQueries(connection, batches, 0))
    except OperationalError as error:
        if not isinstance(error.orig, QueryCanceled):
            raise
        found = None
    connection.rollback()
    return time_chart(found) if found else None
