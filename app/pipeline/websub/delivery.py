"""Takes what a hub delivers into each batch that reads the feed."""

import hmac
from functools import partial

from sqlalchemy import Connection, Engine

from longline.content.feeds.entries import NotAListing
from longline.core.http.headers import Headers
from longline.core.parse_results import FeedEntries
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.core.states import FeedKind
from longline.pipeline.frontier.feed_admission import take_entries
from longline.pipeline.frontier.requeue import poll_now
from longline.pipeline.parse.feed_parser import read_entries
from longline.state import host_queues, sitemaps_and_feeds, subscriptions
from longline.state.batches import read_rules
from longline.state.db.engine import transact
from longline.state.subscriptions import Subscription

_METHODS = ("sha1", "sha256", "sha384", "sha512")
_ANY_AGE = -3600.0  # a poll may have been stored since our transaction began


def is_signed(secret: str, body: bytes, signature: str | None) -> bool:
    """Whether `signature`, an X-Hub-Signature, is that of the body."""
    method, _, given = (signature or "").strip().lower().partition("=")
    if method not in _METHODS:
        return False
    return hmac.compare_digest(hmac.digest(secret.encode(), body, method).hex().encode(), given.encode())


def deliver(engine: Engine, settings: Settings, subscription: Subscription, body: bytes, content_type: str) -> None:
    """Returns once it is committed. A body without entries that we can read is a ping: the feed is polled."""
    with engine.connect() as connection:
        url = sitemaps_and_feeds.url_of(connection, subscription.url_id) or subscription.topic
    try:
        entries = read_entries(body, url, Headers([("Content-Type", content_type)]))
    except NotAListing:
        entries = None
    if entries and entries.links and entries.kind is FeedKind.FEED:
        transact(engine, partial(_take, settings=settings, subscription=subscription, entries=entries))
    else:
        transact(engine, partial(_ping, subscription=subscription))


def poll_pinged_feeds(connection: Connection) -> None:
    for feed in sorted(subscriptions.take_pings(connection)):
        followers = sitemaps_and_feeds.lock_followers(connection, feed)
        poll_now(connection, [batch for batch, _, _ in followers], {url for _, url, _ in followers}, _ANY_AGE)


def _ping(connection: Connection, subscription: Subscription) -> None:
    subscriptions.ping(connection, subscription.id)
    poll_pinged_feeds(connection)


def _take(connection: Connection, settings: Settings, subscription: Subscription, entries: FeedEntries) -> None:
    for batch, url, depth in sitemaps_and_feeds.lock_followers(connection, subscription.url_id):
        rules = read_rules(connection, batch)
        queues = take_entries(connection, rules, for_batch(settings, rules.settings), url, depth, entries, news=True)
        host_queues.wake(connection, queues)
