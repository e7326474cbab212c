"""Everything that a report says, read from one snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Engine, text

from longline.query.progress import Progress, corpus_progress, joint_progress
from longline.query.report import top_lists
from longline.query.report.batch_table import DeadSeed, dead_seeds, top_batches
from longline.query.report.broken_links import BrokenLink, broken_links
from longline.query.report.distributions import Columns, ResponseTimes, Timeline, depths, response_times, timeline
from longline.query.report.report_queries import ReportQueries, Top
from longline.state.batches import find_batches

_BEGIN = text("""
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0
""")


@dataclass(frozen=True, kw_only=True)
class Facts:
    names: list[str]  # of the chosen batches
    at: datetime
    progress: Progress
    batches: Top[dict[str, Any]]
    dead_seeds: Top[DeadSeed]
    timeline: Timeline | None
    depths: Columns
    response_times: ResponseTimes | None
    hosts: Top[top_lists.Host]
    duplicates: Top[top_lists.Original]
    mirrors: Top[top_lists.Mirror]
    traps: Top[top_lists.TopTrap]
    broken: Top[BrokenLink]


def read_facts(engine: Engine, names: Sequence[str] | None, limit: int) -> Facts:
    with engine.connect() as connection:
        connection.execute(_BEGIN)
        batches = find_batches(connection, names)
        queries = ReportQueries(connection, batches, limit)
        return Facts(
            names=list(dict.fromkeys(names or ())),
            at=queries.rows("SELECT now()")[0][0],
            progress=corpus_progress(connection) if batches is None else joint_progress(connection, batches),
            batches=top_batches(queries),
            dead_seeds=dead_seeds(queries),
            timeline=timeline(queries),
            depths=depths(queries),
            response_times=response_times(queries),
            hosts=top_lists.top_hosts(queries),
            duplicates=top_lists.top_duplicates(queries),
            mirrors=top_lists.top_mirrors(queries),
            traps=top_lists.top_traps(queries, engine),
            broken=broken_links(queries),
        )
