"""Everything that a report says, read from one snapshot."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine, text

from longline.query.progress import Progress, batch_progress, corpus_progress
from longline.query.report import top_lists
from longline.query.report.broken_links import BrokenLink, broken_links
from longline.query.report.distributions import Columns, ResponseTimes, Timeline, depths, response_times, timeline
from longline.query.report.report_queries import Reading, Top
from longline.state.batches import find_batch

_BEGIN = text("""
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0
""")


@dataclass(frozen=True, kw_only=True)
class Facts:
    batch: str | None
    at: datetime
    progress: Progress
    timeline: Timeline | None
    depths: Columns
    response_times: ResponseTimes | None
    hosts: Top[top_lists.Host]
    duplicates: Top[top_lists.Original]
    mirrors: Top[top_lists.Mirror]
    traps: Top[top_lists.Trap]
    broken: Top[BrokenLink]


def read_facts(engine: Engine, batch: str | None, limit: int) -> Facts:
    with engine.connect() as connection:
        connection.execute(_BEGIN)
        batch_id = None if batch is None else find_batch(connection, batch)
        reading = Reading(connection, batch_id, limit)
        return Facts(
            batch=batch,
            at=reading.rows("SELECT now()")[0][0],
            progress=corpus_progress(connection) if batch_id is None else batch_progress(connection, batch_id),
            timeline=timeline(reading),
            depths=depths(reading),
            response_times=response_times(reading),
            hosts=top_lists.top_hosts(reading),
            duplicates=top_lists.top_duplicates(reading),
            mirrors=top_lists.top_mirrors(reading),
            traps=top_lists.top_traps(reading, engine),
            broken=broken_links(reading),
        )
