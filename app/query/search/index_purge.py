"""Takes the words of purged pages out of the index."""

from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.query.search.index_state import FORMAT, in_turn
from longline.state import search_tables

# The slots of a page's earlier versions count too.
_HOLDER = text("""
    SELECT segment, (SELECT format FROM search_index) AS format
    FROM search_slots WHERE url_id BETWEEN :first AND :last AND retired_at IS NOT NULL LIMIT 1
""")


def erase_words(engine: Engine, first: str, last: str) -> None:
    """For the pages with these ids or between them, which are withdrawn already.

    It waits for its turn even if there is no index: the first step of indexing may have read them, and not committed.
    """
    in_turn(engine, lambda db: search_tables.retire_between(db, first, last))
    while in_turn(engine, partial(_erase_some, first, last)):
        pass


def _erase_some(first: str, last: str, connection: Connection) -> bool:
    holder = connection.execute(_HOLDER, {"first": first, "last": last}).first()
    if holder is None:
        return False
    from longline.query.search import segment_merge  # loads NumPy

    if holder.format == FORMAT:
        segment_merge.rewrite(connection, [holder.segment])
    else:
        search_tables.reset(connection, FORMAT)
    return True
