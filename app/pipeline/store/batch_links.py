"""The commit's fourth step: admits the pages' links to their batch, and tells the batch what became of the pages."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.batch import BatchRules, FoundLink
from longline.core.fetch_results import Deferred, NotRequested
from longline.core.parse_results import LinkSource, ParsedPageResult
from longline.core.settings.model import Settings
from longline.core.states import Work
from longline.core.urls.keys import host_id_of
from longline.pipeline.frontier import trust_budgets
from longline.pipeline.frontier.admission import JudgedLinks, admit_judged, judge, lock_together
from longline.pipeline.frontier.feed_admission import add_feed_links
from longline.pipeline.frontier.leaving import drop_refused
from longline.pipeline.frontier.seen_links import SeenLinks
from longline.pipeline.policies.feed_discovery import feed_links_in
from longline.pipeline.policies.freshness.schedule import ReachedPage, next_visits, rule_of
from longline.pipeline.policies.priority import Followed, follow
from longline.pipeline.store.ended_visit import EndedVisit, by_host, dequeue
from longline.pipeline.store.link_sources import link_sources
from longline.pipeline.store.page_requisites import admit_requisites
from longline.pipeline.store.page_rows import WrittenPages
from longline.pipeline.store.run_counts import find_outcomes
from longline.pipeline.store.seed_answers import widen_by_answers
from longline.pipeline.store.shared_rows import SharedRows
from longline.state import batch_urls, frontier
from longline.state.batch_urls import Reached, Refused
from longline.state.domain_budgets import DomainVisit
from longline.state.frontier_rank import as_stored
from longline.state.host_queues import HostQueue


class AdmittedLinks(NamedTuple):
    rules: BatchRules
    followed: Followed
    queued: list[FoundLink]  # for the first time
    results: list[ParsedPageResult]


class _Found(NamedTuple):
    """What a visit brings, before any of it is admitted."""

    written: WrittenPages
    outcomes: Counter[str]
    sources: list[LinkSource]
    followed: Followed
    held: dict[str, FoundLink]  # its own URLs
    judged: JudgedLinks
    feed_queues: set[HostQueue]


def admit_links(
    connection: Connection, written: Sequence[WrittenPages], seen: SeenLinks, shared: SharedRows
) -> list[AdmittedLinks]:
    """All links are judged before any is locked, so that several batches' are locked in one order."""
    found = [_find(connection, pages, seen, shared) for pages in written]
    if len(found) > 1:
        lock_together(connection, [one.judged for one in found])
    return [_admit(connection, one, shared) for one in found]


def _find(connection: Connection, written: WrittenPages, seen: SeenLinks, shared: SharedRows) -> _Found:
    visit, rules, results, settings = written.visit, written.visit.rules, written.results, written.visit.settings
    outcomes = find_outcomes(connection, written)
    sources = link_sources(connection, results, written.kept)
    answered = (source for source, one in zip(sources, results, strict=True) if not isinstance(one, Deferred))
    if widen_by_answers(connection, rules, answered, settings):
        shared.widened.add(rules.id)
    followed = follow(sources, seen.depths(rules), settings, news=visit.kind is Work.RECRAWL)
    queues = add_feed_links(connection, rules, settings, feed_links_in(results, rules.scope, settings))
    held = {result.target.id: result.target.as_link() for result in results}
    judged = judge(connection, rules, settings, seen.unseen(rules, followed.links, settings), held.values())
    return _Found(written, outcomes, sources, followed, held, judged, queues)


def _admit(connection: Connection, found: _Found, shared: SharedRows) -> AdmittedLinks:
    written, outcomes, sources, followed, held, judged, queues = found
    visit, rules, results, settings = written.visit, written.visit.rules, written.results, written.visit.settings
    admitted = admit_judged(connection, rules, judged)

    dequeue(connection, rules.id, results)
    passed_over = (one for one in results if isinstance(one, NotRequested))
    refused = [Refused(one.target.id, one.reason, one.detail, one.state, one.subject) for one in passed_over]
    batch_urls.refuse(connection, rules.id, refused)
    used = Counter(
        host_id_of(one.target.id) for one in results if isinstance(one, Deferred) and visit.kind is Work.PAGE
    )
    queues |= {HostQueue(host, rules.id, Work.RETRY) for host in used}
    nearer = []  # a shorter way to these was found while they were being fetched
    reached = _reached(written, sources, settings)
    erased = {one.id for one in reached}  # with another batch, since this visit found them fetched
    for page, depth, passed_through in batch_urls.mark_reached(connection, rules.id, reached):
        erased.discard(page)
        used[host_id_of(page)] += not passed_through
        if depth < held[page].depth and rules.max_depth is not None:
            nearer.append((replace(held[page], depth=depth), Work.WALK))
    queues |= frontier.add(connection, rules.id, nearer + [(held[page], Work.PAGE) for page in erased])
    if rules.scope == "any":
        shared.domains.extend(_domain_visits(visit, sources, {one.id for one in refused}))
    batch_urls.follow_pages(connection, written.changed)
    queues |= frontier.share_changes(connection, rules.id, written.altered)
    drop_refused(connection, rules, held.values())  # its filters may have changed during the visit
    if settings.archive:
        queues |= admit_requisites(connection, written, settings)

    shared.wake(visit, queues | admitted.queues, used)
    shared.count(visit, used.total() if visit.kind is Work.PAGE else 0, outcomes)
    return AdmittedLinks(rules, followed, [link for link in admitted.queued if link.id not in held], results)


def _reached(written: WrittenPages, sources: Iterable[LinkSource], settings: Settings) -> list[Reached]:
    reached = [result for result in written.results if isinstance(result, ReachedPage)]
    scores = {source.target.id: source.outlinks.topic_score for source in sources}
    plans = next_visits(reached, rule_of(written.visit.rules.recrawl), settings)
    targets = (result.target for result in reached)
    return [
        Reached(page.id, as_stored(page.features), scores[page.id], *plan)
        for page, plan in zip(targets, plans, strict=True)
    ]


def _domain_visits(visit: EndedVisit, sources: Iterable[LinkSource], refused: Container[str]) -> Iterator[DomainVisit]:
    for own in by_host(sources).values():
        spent = sum(source.target.id not in refused for source in own) if visit.kind is Work.PAGE else 0
        yield trust_budgets.domain_visit(visit.rules.id, own, spent)
