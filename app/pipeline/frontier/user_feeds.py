"""The feeds that a user adds, lists and removes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.core.urls.domains import domain_id
from longline.core.urls.keys import listing_id
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.batch_setup import find_batch, open_batch
from longline.pipeline.frontier.enqueue import open_hosts
from longline.pipeline.frontier.feed_admission import add_listings
from longline.pipeline.frontier.link_rules import read_rules
from longline.pipeline.frontier.trust_budgets import add_seed_domains
from longline.pipeline.policies.feed_discovery import Source
from longline.state.db.engine import as_array, stream
from longline.state.host_queues import wake_batch

OWN_BATCH = "feeds"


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


_HAS_OWN_BATCH = text("SELECT EXISTS (SELECT FROM batches WHERE name = :name)")
_LIST = text("""
    SELECT l.url, b.name, l.state,
           CASE WHEN l.state <> 'read' THEN nullif(concat_ws(': ', l.reason, l.detail), '')
                ELSE (SELECT 'WebSub: ' || trouble FROM subscriptions WHERE url_id = l.url_id AND mode = 'subscribe')
           END,
           l.entries, l.checked_at, CASE WHEN NOT b.cancelled THEN l.due_at END,
           CASE WHEN l.pushed_until > now() THEN l.pushed_until END
    FROM listings l JOIN batches b ON b.id = l.batch_id WHERE l.kind = 'feed' AND l.state <> 'removed' ORDER BY 1, 2
""")
# The row stays, so that a page that names the feed does not bring it back.
_REMOVE = text("""
    UPDATE listings SET state = 'removed', due_at = NULL WHERE url_id = :id AND state <> 'removed'
    RETURNING CASE WHEN reason = 'redirect' THEN detail END
""")
_DEQUEUE = text("""
    DELETE FROM frontier f WHERE url_id = ANY(CAST(:ids AS uuid[]))
      AND NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)
""")


def add_feeds(connection: Connection, urls: Sequence[str], name: str | None, settings: Settings, private: bool) -> None:
    """To the named batch, or else to one that fetches their entries, wherever these are, and follows no link."""
    if name is None:
        exists = connection.scalar(_HAS_OWN_BATCH, {"name": OWN_BATCH})
        batch, _ = open_batch(
            connection, OWN_BATCH, "", None, {} if exists else {"scope": "any", "max_depth": 1}, settings
        )
    else:
        batch = find_batch(connection, name)
    if private:
        open_hosts(connection, urls)
    add_seed_domains(connection, batch, {domain_id(host_of(url)) for url in urls})
    lanes = add_listings(
        connection, read_rules(connection, batch), settings, (Source(url, "feed", 0, None) for url in urls)
    )
    wake_batch(connection, batch, lanes)


def list_feeds(engine: Engine) -> Iterator[Feed]:
    return (Feed(*tuple(row)) for row in stream(engine, _LIST, {}))


def remove_feed(connection: Connection, url: str) -> None:
    """From every batch, with the feeds that it redirects to."""
    ids, waiting = [], [url]
    while waiting:
        key = listing_id(waiting.pop())
        onward = connection.scalars(_REMOVE, {"id": key}).all()
        ids += [key] if onward else []
        waiting += set(filter(None, onward))
    if not ids:
        raise LonglineError(f"there is no feed {url}: `longline feeds list` shows them")
    connection.execute(_DEQUEUE, {"ids": as_array(ids)})
