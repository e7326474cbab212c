"""Makes imported pages part of their batch, and notes their links. Nothing is queued, and nothing comes due."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from longline.core.batch import FoundLink, PriorityFeatures
from longline.core.fetch_results import AlreadyFetched
from longline.core.parse_results import LinkSource, PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.urls.keys import host_id_of, url_id
from longline.core.urls.refusals import Refusal
from longline.core.visit import VisitUrl
from longline.pipeline.importing.preparation import DEPTH
from longline.pipeline.store.link_sources import link_sources
from longline.pipeline.store.page_rows import WrittenPages
from longline.pipeline.store.run_counts import find_outcomes
from longline.state import batch_changes, batch_members, batch_urls, hosts, urls
from longline.state.batch_urls import Reached

_NOT_FOLLOWED = Refusal(Reason.IMPORTED, "an import follows no link; seeds that are added to its batch do")


def join_batch(
    connection: Connection, written: WrittenPages, others: Collection[VisitUrl], older: Sequence[PageResult]
) -> Counter[str]:
    """`others` are pages of which the archive has said nothing new. Gives the counts for the batch's run.

    A page joins without a parent, so that no scope keeps it from being recrawled. A link has one, so that a scope does.
    """
    batch, visited = written.visit.rules.id, {one.target.id for one in written.results}
    targets = {one.id: one for one in (*others, *(result.target for result in written.results))}
    reached = batch_members.reached_among(connection, batch, targets)
    joining = [one for one in targets.values() if not reached.get(one.id)]
    results: list[ParsedPageResult] = [*written.results]
    results += [AlreadyFetched(target=one) for one in joining if one.id not in visited]
    sources = link_sources(connection, results, ())
    links = {link.id: link for source in sources for link in _links_of(source) if link.id not in targets}
    known = batch_members.known_links(connection, batch, links.values())
    links = {key: link for key, link in links.items() if key not in known}

    new = [FoundLink(one.id, one.url, DEPTH) for one in joining if one.id not in reached]
    unfollowed = {key: url for source in sources for key, url in source.outlinks.nofollow.items()}
    unfollowed |= {url_id(to): to for one in older if (to := one.outlinks.location)}
    named = {key: FoundLink(key, url, DEPTH) for key, url in unfollowed.items()} | links
    urls.add(connection, (named | {one.target.id: one.target.as_link() for one in results}).values())
    hosts.add(connection, {host_id_of(one.id): one.url for one in joining})
    batch_urls.add(connection, batch, [*new, *links.values()], dict.fromkeys(links, _NOT_FOLLOWED))
    counts = find_outcomes(connection, replace(written, results=results))
    batch_urls.mark_reached(connection, batch, [Reached(one.id, PriorityFeatures()) for one in joining])
    batch_urls.follow_pages(connection, written.changed)
    batch_changes.note_copies(connection, written.altered)
    return counts


def _links_of(source: LinkSource) -> Iterator[FoundLink]:
    to = source.outlinks.location
    for key, url in (source.outlinks.links | ({url_id(to): to} if to else {})).items():
        yield FoundLink(key, url, DEPTH + 1, source.target.id, weak=Reason.IMPORTED)
