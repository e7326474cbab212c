"""Takes the words of purged pages out of the index."""

from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.query.search.index_state import FORMAT, in_turn

_RETIRE = text("""
    UPDATE search_slots s SET retired_at = now() WHERE url_id BETWEEN :first AND :last AND retired_at IS NULL
      AND NOT EXISTS (SELECT FROM pages WHERE url_id = s.url_id AND state = 'stored')
""")
# The slots of a page's earlier versions count too.
_HOLDER = text("""
    SELECT segment, (SELECT format FROM search_index) AS format
    FROM search_slots WHERE url_id BETWEEN :first AND :last AND retired_at IS NOT NULL LIMIT 1
""")


def erase_words(engine: Engine, first: str, last: str) -> None:
    """For the pages with these ids or between them, which are withdrawn already.

    It waits for its turn even if there is no index: the first step of indexing may have read them, and not committed.
    """
    span = {"first": first, "last": last}
    in_turn(engine, lambda db: db.execute(_RETIRE, span))
    while in_turn(engine, partial(_erase_some, span)):
        pass


def _erase_some(span: dict[str, str], connection: Connection) -> bool:
    holder = connection.execute(_HOLDER, span).first()
    if holder is None:
        return False
    from longline.query.search import indexer, segment_merge

    if holder.format == FORMAT:
        segment_merge.rewrite(connection, [holder.segment])
    else:
        indexer.start_afresh(connection)
    return True
