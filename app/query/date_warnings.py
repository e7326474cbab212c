"""Warns where a date gives less than its user would expect."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import Engine, text

from longline.core.units import count_of
from longline.query.document_filters import Filters

_FETCHED_AGAIN = """
    SELECT count(*) FROM pages p JOIN versions v ON v.url_id = p.url_id
    WHERE v.fetched_at <= :fetched_until AND v.superseded_at > :fetched_until
      AND v.superseded_at <= coalesce(CAST(:at AS timestamptz), 'infinity') AND v.state = 'stored' AND {}
"""


def date_warnings(
    engine: Engine, filters: Filters, retention: float | None, *, versions: bool = False
) -> Iterator[str]:
    """`retention` is in seconds."""
    if filters.at and retention is not None and (datetime.now(UTC) - filters.at).total_seconds() > retention:
        yield (
            f"{filters.at.astimezone():%Y-%m-%d} is longer ago than `retention` keeps old versions,"
            " so pages that have changed since may be missing."
        )
    if filters.fetched_until and not versions:
        query = text(_FETCHED_AGAIN.format(f"{filters.condition} AND {filters.in_batches}"))
        with engine.connect() as connection:
            count = connection.scalar(query, filters.parameters)
        if count:
            yield (
                f"--fetched-until leaves out {count_of(count, 'page')} that changed or came again later."
                " For the corpus as it was then, give that date to --at instead (in Python, at=)."
            )
