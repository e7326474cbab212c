"""The feeds that batches follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine, text

from longline.state.db.engine import stream


@dataclass(frozen=True)
class Feed:
    url: str
    batch: str
    state: str
    trouble: str | None
    entries: int | None
    checked_at: datetime | None
    next_poll: datetime | None
    pushed_until: datetime | None


_LIST = text("""
    SELECT l.url, b.name, l.state,
           CASE WHEN l.state <> 'read' THEN nullif(concat_ws(': ', l.reason, l.detail), '')
                ELSE (SELECT 'WebSub: ' || trouble FROM subscriptions WHERE url_id = l.url_id AND mode = 'subscribe')
           END,
           l.entries, l.checked_at, CASE WHEN NOT b.cancelled THEN l.due_at END,
           CASE WHEN l.pushed_until > now() THEN l.pushed_until END
    FROM listings l JOIN batches b ON b.id = l.batch_id WHERE l.kind = 'feed' AND l.state <> 'removed' ORDER BY 1, 2
""")


def list_feeds(engine: Engine) -> Iterator[Feed]:
    return (Feed(*tuple(row)) for row in stream(engine, _LIST, {}))
