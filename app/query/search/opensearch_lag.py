"""How far the shared index is behind the corpus, for `status`."""

from contextlib import closing, suppress
from dataclasses import dataclass

from redis import RedisError
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.query.search.engine import Cursor
from longline.query.search.engines import search_engine
from longline.query.search.index_state import is_usable, standing
from longline.state.connections import Connections
from longline.state.db.engine import cause_of
from longline.state.index_trouble import read_index_trouble

MOST_CHANGES_COUNTED = 100_000

# A position is the time of its publishing, in microseconds.
_WAITING = text(f"""
    SELECT count(*), coalesce(extract(epoch FROM now() - min(since)), 0) FROM (
        (SELECT to_timestamp(position / 1e6) FROM changes WHERE position > :position
         ORDER BY position LIMIT {MOST_CHANGES_COUNTED})
        UNION ALL (SELECT began_at FROM change_log ORDER BY began_at LIMIT {MOST_CHANGES_COUNTED})
    ) AS waiting(since)
""")


@dataclass(frozen=True, kw_only=True)
class SearchLag:
    """The figures are None if OpenSearch cannot be asked."""

    changes: int | None = None  # that it has yet to take in, up to MOST_CHANGES_COUNTED
    seconds: float | None = None  # the age of the oldest
    purges: int | None = None  # whose words may still be in its files
    trouble: str | None = None


def read_lag(servers: Connections, settings: Settings) -> SearchLag:
    try:
        cursor = None
        if index := search_engine(servers.engine, settings).open():
            with closing(index):
                cursor = index.cursor
        now = standing(servers.engine, cursor)
        if cursor is None or not is_usable(cursor, now):
            cursor = Cursor(erased=now.erased)
        with servers.engine.connect() as connection:
            changes, seconds = connection.execute(_WAITING, {"position": cursor.position}).one()
    except (LonglineError, DBAPIError) as error:
        return SearchLag(trouble=cause_of(error))
    trouble, purges = None, max(now.erased - cursor.erased, 0)
    if changes or purges:  # or else a search has caught up since
        with suppress(RedisError):
            trouble = read_index_trouble(servers.redis, servers.prefix)
    return SearchLag(
        changes=min(changes, MOST_CHANGES_COUNTED),
        seconds=round(max(float(seconds), 0), 1),
        purges=purges,
        trouble=trouble,
    )
