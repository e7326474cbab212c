"""Works out the PageRank of every live document, when that is due, or loads it."""

from collections.abc import Callable
from functools import partial
from itertools import count

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.state import corpus, ranks
from longline.state.db.engine import database_time, keep_alive
from longline.state.db.locks import RANKING_LOCK, take_lock, try_lock

_ANY_SIZE = 2**62
_PATIENCE = text("SET LOCAL idle_in_transaction_session_timeout = '6h'")
# A page's `checked_at` is when its transaction began, which may be before a snapshot that does not see it yet.
# So the ranks date from the oldest open transaction that has written, or is young enough to be about to.
_COMPLETE_UNTIL = text("""
    SELECT least(statement_timestamp(), min(xact_start)) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND (backend_xid IS NOT NULL OR xact_start > statement_timestamp() - interval '30 seconds')
""")
_MAY_WRITE = text("""
    SELECT current_setting('transaction_read_only') = 'off' AND has_table_privilege('corpus', 'UPDATE')
       AND has_table_privilege('ranks', 'INSERT') AND has_table_privilege('ranks', 'DELETE')
""")
_IS_RECENT = text("SELECT ranked_at > now() - make_interval(secs => :seconds) FROM corpus")
# CASE keeps the order: `pages` is scanned only if it is small and the count has not told already.
_IS_DUE = text("""
    SELECT CASE WHEN ranks_loaded OR documents > :most THEN false WHEN documents <> ranked_pages THEN true
                ELSE EXISTS (SELECT FROM pages WHERE checked_at >= coalesce(ranked_at, '-infinity')) END
    FROM corpus, (SELECT coalesce(sum(count), 0) AS documents FROM tallies WHERE batch_id = 0 AND state = 'stored') t
""")


Report = Callable[[str], object]


def rank_pages(engine: Engine, report: Report = lambda step: None) -> int:
    """Replaces the ranks, and says how many documents have one. Readers see the old ones until it is done."""
    with engine.begin() as connection:
        _take_turn(connection)
        return _replace_ranks(engine, connection, report)


def load_ranks(engine: Engine, source: str, s3_endpoint: str | None) -> int:
    """Replaces them with scores from elsewhere, which then stay until `rank_pages`."""
    from longline.query.graph.rank_files import read_scores  # loads DuckDB

    with read_scores(source, s3_endpoint) as scores, engine.begin() as connection:
        _take_turn(connection)
        if not (pages := ranks.replace_all(connection, scores)):
            raise LonglineError(f"no url_id in {source} is that of a document of this corpus, so its ranks stay")
        corpus.note_ranking(connection, database_time(connection), pages, loaded=True)
        return pages


def refresh_ranks(engine: Engine, most_pages: int = 200_000, wait: bool = True) -> None:
    """Ranks if pages have changed since the last time, unless there are too many documents or we may only read."""
    with engine.begin() as connection:
        is_due = partial(connection.scalar, _IS_DUE, {"most": most_pages})
        # The one we waited for may have done it.
        if connection.scalar(_MAY_WRITE) and is_due() and _take_turn(connection, wait) and is_due():
            _replace_ranks(engine, connection, lambda step: None)


def _take_turn(connection: Connection, wait: bool = True) -> bool:
    """The transaction idles while the scores are computed, holding no snapshot and no lock that the crawl wants."""
    connection.execute(_PATIENCE)
    if not wait:
        return try_lock(connection, RANKING_LOCK)
    take_lock(connection, RANKING_LOCK)
    return True


def _replace_ranks(engine: Engine, connection: Connection, report: Report) -> int:
    from longline.query.graph.scratch_database import scratch_database  # loads DuckDB
    from longline.query.graph.snapshot import read_graph

    def step(told: str) -> None:
        keep_alive(connection)()
        report(told)

    complete_until, rounds = connection.scalar(_COMPLETE_UNTIL), count(1)
    with scratch_database() as database:
        graph = read_graph(engine, database, lambda documents: step(f"Read the links of {documents:,} documents"))
        pages = ranks.replace_all(connection, graph.pagerank(lambda: step(f"Round {next(rounds)} of at most 118")))
    corpus.note_ranking(connection, complete_until, pages, loaded=False)
    return pages


def are_older(engine: Engine, seconds: float) -> bool:
    """Whether the corpus has changed since it was ranked, and that was not within this time."""
    with engine.connect() as connection:
        is_recent = connection.scalar(_IS_RECENT, {"seconds": seconds})
        return not is_recent and bool(connection.scalar(_IS_DUE, {"most": _ANY_SIZE}))


def rank_if_older(engine: Engine, seconds: float) -> None:
    """For beat, on a corpus of any size."""
    if are_older(engine, seconds):
        refresh_ranks(engine, _ANY_SIZE, wait=False)  # a long ranking must not gather a worker a minute
