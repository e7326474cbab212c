"""Adds sitemaps and feeds to a batch, and takes in their entries. The caller must wake the queues that it is given."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection

from longline.core.batch import BatchRules, FeedLink, FoundLink, PriorityFeatures
from longline.core.parse_results import FeedEntries, LinkSource, Outlinks
from longline.core.settings.model import Settings
from longline.core.states import FeedKind
from longline.core.urls.keys import feed_id, host_id_of, url_id
from longline.core.visit import VisitUrl
from longline.pipeline.frontier import trust_budgets
from longline.pipeline.frontier.admission import admit
from longline.pipeline.frontier.link_refusals import out_of_scope
from longline.pipeline.policies.freshness.schedule import rule_of
from longline.pipeline.policies.link_rules import judge_feed_link
from longline.pipeline.policies.priority import follow, seed_weight
from longline.state import batch_urls, domain_budgets, frontier, hosts, seeds, sitemaps_and_feeds, urls
from longline.state.host_queues import HostQueue
from longline.state.sitemaps_and_feeds import FeedGroup

# How many a host may have of those that no user gave. The standard lets no sitemap index name another.
_FEEDS_QUOTA = FeedGroup(only_feeds=True), 10
_QUOTA_BY_HOPS = {2: (FeedGroup(least_hops=2, most_hops=2), 500), 3: (FeedGroup(least_hops=3), 50)}


def add_feed_links(
    connection: Connection, rules: BatchRules, settings: Settings, links: Iterable[FeedLink]
) -> set[HostQueue]:
    by_id = {feed_id(link.url): link for link in links if len(link.url) <= settings.max_url_length}
    known = sitemaps_and_feeds.known(connection, rules.id, by_id) if by_id else set()
    new = {key: link for key, link in by_id.items() if key not in known or link.found_on is None}
    counts: dict[tuple[int, FeedGroup], int] = {}
    for key, link in list(new.items()):
        quota = _FEEDS_QUOTA if link.kind == FeedKind.FEED else _QUOTA_BY_HOPS.get(min(link.hops, 3))
        if quota and link.found_on:
            host, (group, most) = host_id_of(key), quota
            if (host, group) not in counts:
                counts[host, group] = sitemaps_and_feeds.count_of_host(connection, rules.id, host, group)
            counts[host, group] += 1
            if counts[host, group] > most:
                del new[key]
    return _add(connection, rules, settings, new)


def judge_feeds_again(
    connection: Connection, rules: BatchRules, settings: Settings, host: int | None = None
) -> set[HostQueue]:
    links = sitemaps_and_feeds.refused_unread(connection, rules.id, host)
    return _add(connection, rules, settings, {feed_id(link.url): link for link in links})


def take_entries(
    connection: Connection,
    rules: BatchRules,
    settings: Settings,
    url: str,
    depth: int,
    entries: FeedEntries,
    news: bool,
) -> set[HostQueue]:
    """Queues the new entries of the sitemap or feed at `url`, and makes the changed due. `news` jumps the queue."""
    if not entries.links:
        return set()
    urls.add_if_new(connection, url)
    features = PriorityFeatures(seed_weight=seed_weight(seeds.weight_of(connection, rules.id, url_id(url))))
    source = LinkSource(
        VisitUrl(url_id(url), url, depth, features=features, topic=rules.topic), Outlinks(entries.links)
    )
    queues = admit(connection, rules, settings, follow([source], {}, settings, news).links).queues
    batch_urls.note_hints(connection, rules.id, entries, make_due=rule_of(rules.recrawl).kind != "never")
    if news and entries.kind is FeedKind.FEED:
        queues |= frontier.mark_as_news(connection, rules.id, entries.links)
    if rules.scope == "any":
        domain_budgets.count_visits(connection, [trust_budgets.domain_visit(rules.id, [source], 0)])
    return queues


def _add(
    connection: Connection, rules: BatchRules, settings: Settings, links: Mapping[str, FeedLink]
) -> set[HostQueue]:
    if not links:
        return set()
    outside = out_of_scope(connection, rules, [FoundLink(key, s.url, s.depth, s.found_on) for key, s in links.items()])
    judged = ((key, judge_feed_link(rules, settings, link, key in outside)) for key, link in links.items())
    hosts.add(connection, {host_id_of(key): link.url for key, link in links.items()})
    reads = sitemaps_and_feeds.add(connection, rules.id, links, {key: refusal for key, refusal in judged if refusal})
    return set(frontier.add_unranked(connection, reads))
