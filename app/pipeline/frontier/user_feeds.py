"""The feeds that a user adds and removes."""

from collections.abc import Sequence

from sqlalchemy import Connection

from longline.core.batch import FeedLink
from longline.core.errors import LonglineError
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.core.states import FeedKind
from longline.core.urls.domains import domain_id
from longline.core.urls.keys import feed_id
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.batch_order import BatchOrder
from longline.pipeline.frontier.batch_setup import open_batch
from longline.pipeline.frontier.feed_admission import add_feed_links
from longline.state import batches, domain_budgets, frontier, host_queues, hosts, sitemaps_and_feeds
from longline.state.batches import read_rules

OWN_BATCH = "feeds"


def add_feeds(connection: Connection, urls: Sequence[str], name: str | None, settings: Settings, private: bool) -> None:
    """To the named batch, or else to one that fetches their entries, wherever these are, and follows no link."""
    if name is None:
        options = {} if batches.named(connection, OWN_BATCH) else {"scope": "any", "max_depth": 1}
        batch = open_batch(connection, BatchOrder(name=OWN_BATCH, options=options), "", None, settings).rules.id
    else:
        batch = batches.find_batch(connection, name)
    if private:
        hosts.mark_seeded(connection, urls)
    domain_budgets.add_seed_domains(connection, batch, {domain_id(host_of(url)) for url in urls})
    links = [FeedLink(url, FeedKind.FEED, 0, None) for url in urls]
    rules = read_rules(connection, batch)
    host_queues.wake(connection, add_feed_links(connection, rules, for_batch(settings, rules.settings), links))


def remove_feed(connection: Connection, url: str) -> None:
    """From every batch, with the feeds that it redirects to."""
    ids, waiting = [], [url]
    while waiting:
        key = feed_id(waiting.pop())
        onward = sitemaps_and_feeds.remove(connection, key)
        ids += [key] if onward else []
        waiting += set(filter(None, onward))
    if not ids:
        raise LonglineError(f"there is no feed {url}: `longline feeds list` shows them")
    frontier.remove_unclaimed(connection, ids)
