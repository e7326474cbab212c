"""Takes what a hub delivers into each batch that reads the feed."""

import hmac
from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.content.feeds.entries import NotAListing
from longline.core.http.headers import Headers
from longline.core.parse_results import FeedEntries
from longline.core.settings.model import Settings
from longline.pipeline.frontier.feed_admission import take_entries
from longline.pipeline.frontier.requeue import poll_now
from longline.pipeline.parse.feed_parser import read_entries
from longline.pipeline.websub.reconcile import FOLLOWED
from longline.pipeline.websub.subscription import Subscription
from longline.state import host_queues
from longline.state.batches import read_rules
from longline.state.db.engine import transact

_METHODS = ("sha1", "sha256", "sha384", "sha512")
_ANY_AGE = -3600.0  # a poll may have been stored since our transaction began

_FEED_URL = text("SELECT url FROM listings WHERE url_id = :feed ORDER BY batch_id LIMIT 1")
_READERS = text(f"""
    SELECT batch_id, url, depth FROM listings l WHERE url_id = :feed AND {FOLLOWED} ORDER BY batch_id FOR UPDATE OF l
""")
_PINGED = text("UPDATE subscriptions SET pinged = true WHERE id = :id")
# A poll that is under way may have read the feed before the news, so the ping waits for its end.
_TAKE_PINGS = text("""
    UPDATE subscriptions SET pinged = false WHERE id IN (
        SELECT id FROM subscriptions s WHERE pinged AND NOT EXISTS (SELECT FROM claims WHERE url_id = s.url_id)
        LIMIT 100 FOR UPDATE SKIP LOCKED)
    RETURNING url_id
""")


def is_signed(secret: str, body: bytes, signature: str | None) -> bool:
    """Whether `signature`, an X-Hub-Signature, is that of the body."""
    method, _, given = (signature or "").strip().lower().partition("=")
    if method not in _METHODS:
        return False
    return hmac.compare_digest(hmac.digest(secret.encode(), body, method).hex().encode(), given.encode())


def deliver(engine: Engine, settings: Settings, subscription: Subscription, body: bytes, content_type: str) -> None:
    """Returns once it is committed. A body without entries that we can read is a ping: the feed is polled."""
    with engine.connect() as connection:
        url = connection.scalar(_FEED_URL, {"feed": subscription.url_id}) or subscription.topic
    try:
        listed = read_entries(body, url, Headers([("Content-Type", content_type)]))
    except NotAListing:
        listed = None
    if listed and listed.links and listed.kind == "feed":
        transact(engine, partial(_take, settings=settings, subscription=subscription, listed=listed))
    else:
        transact(engine, partial(_ping, subscription=subscription))


def poll_pinged_feeds(connection: Connection) -> None:
    for feed in sorted(connection.scalars(_TAKE_PINGS)):
        readers = connection.execute(_READERS, {"feed": feed}).all()
        poll_now(connection, [row.batch_id for row in readers], {row.url for row in readers}, _ANY_AGE)


def _ping(connection: Connection, subscription: Subscription) -> None:
    connection.execute(_PINGED, {"id": subscription.id})
    poll_pinged_feeds(connection)


def _take(connection: Connection, settings: Settings, subscription: Subscription, listed: FeedEntries) -> None:
    for batch, url, depth in connection.execute(_READERS, {"feed": subscription.url_id}).all():
        lanes = take_entries(connection, read_rules(connection, batch), settings, url, depth, listed, news=True)
        host_queues.wake(connection, lanes)
