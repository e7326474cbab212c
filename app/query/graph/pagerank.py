"""Works out the PageRank of every live document, when that is due."""

from sqlalchemy import Connection, Engine, text

from longline.state import corpus, ranks
from longline.state.db.locks import RANKING_LOCK

# The transaction idles while the scores are computed, holding no snapshot and no lock that the crawl wants.
_TAKE_TURN = text("SET LOCAL idle_in_transaction_session_timeout = '1h'; SELECT pg_advisory_xact_lock(:lock)")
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
    SELECT CASE WHEN documents > :most THEN false WHEN documents <> ranked_pages THEN true
                ELSE EXISTS (SELECT FROM pages WHERE checked_at >= coalesce(ranked_at, '-infinity')) END
    FROM corpus, (SELECT coalesce(sum(count), 0) AS documents FROM tallies WHERE batch_id = 0 AND state = 'stored') t
""")


def rank_pages(engine: Engine) -> int:
    """Replaces the ranks, and says how many documents have one. Readers see the old ones until it is done."""
    with engine.begin() as connection:
        connection.execute(_TAKE_TURN, {"lock": RANKING_LOCK})
        return _replace_ranks(engine, connection)


def refresh_ranks(engine: Engine, most_pages: int = 200_000) -> None:
    """Ranks if pages have changed since the last time, unless there are too many documents or we may only read."""
    with engine.begin() as connection:
        if connection.scalar(_MAY_WRITE) and connection.scalar(_IS_DUE, {"most": most_pages}):
            connection.execute(_TAKE_TURN, {"lock": RANKING_LOCK})
            if connection.scalar(_IS_DUE, {"most": most_pages}):  # the one we waited for may have done it
                _replace_ranks(engine, connection)


def _replace_ranks(engine: Engine, connection: Connection) -> int:
    from longline.query.graph.snapshot import score_documents  # loads numpy and scipy

    complete_until = connection.scalar(_COMPLETE_UNTIL)
    pages = ranks.replace_all(connection, score_documents(engine))
    corpus.note_ranking(connection, complete_until, pages)
    return pages


def rank_if_older(engine: Engine, seconds: float) -> None:
    """For beat: ranks a corpus of any size, if it has changed and was not ranked within this time."""
    with engine.connect() as connection:
        if connection.scalar(_IS_RECENT, {"seconds": seconds}):
            return
    refresh_ranks(engine, most_pages=2**62)
