"""Budgets for domains, in batches of scope `any`.

Each page of a seed's domain that links to other domains makes some trust. Any other domain hands on at most half of
what reaches it and keeps the rest, so no ring of domains can hold more than flowed into it. What a domain keeps, times
the batch's scale, is its budget of pages. The scale rises only when no work within a budget is left.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from longline.core.parse_results import LinkSource
from longline.core.states import Work
from longline.core.urls.domains import domain_id
from longline.core.urls.resolve import host_of
from longline.state import batches, domain_budgets, host_queues
from longline.state.batch_activity import has_work_soon
from longline.state.db.locks import TRUST_LOCK, take_lock
from longline.state.domain_budgets import DomainVisit
from longline.state.host_queues import HostQueue

_LINKS_A_PAGE = 3  # a page with links to more domains than this has no more weight to give
_GROWTH = 1.5
_LEAST_TRUST = 1e-9  # so that every domain's turn comes


def domain_visit(batch: int, sources: Sequence[LinkSource], pages: int) -> DomainVisit:
    """Where some pages of one host link to. They spend so many `pages` of their domain's budget, a recrawl none."""
    own = domain_id(host_of(sources[0].target.url))
    weights: dict[int, float] = defaultdict(float)
    for source in sources:
        one_a_host = {link_id[:16]: url for link_id, url in source.outlinks.links.items()}
        others = {domain_id(host_of(url)) for url in (*one_a_host.values(), source.outlinks.location) if url} - {own}
        for other in others:
            weights[other] += min(1.0, _LINKS_A_PAGE / len(others))
    return DomainVisit(batch, own, pages, weights)


def review_budgets(connection: Connection, batch: int, enforced: bool) -> bool:
    """Gives the domains that wait what their trust now buys. True if any may go on."""
    take_lock(connection, TRUST_LOCK, batch)
    exhausted = not has_work_soon(connection, batch, [Work.PAGE, Work.FIRST_READ])
    waiting = domain_budgets.waiting_hosts(connection, batch)
    used = {host.domain: host.used for host in waiting if enforced and not host.seed and host.used >= host.budget}
    if used:
        from longline.pipeline.policies.trust_flow import kept_trust  # SciPy is slow to load

        kept = kept_trust(*domain_budgets.link_graph(connection, batch))
        trust = {domain: max(kept.get(domain, 0.0), _LEAST_TRUST) for domain in used}
        scale, needed = waiting[0].trust_scale, min((pages + 1) / trust[domain] for domain, pages in used.items())
        if exhausted and len(used) == len({host.domain for host in waiting}) and needed >= scale:
            scale = needed * _GROWTH
        budgets = {d: pages for d in used if (pages := int(min(scale * trust[d], 1e18))) > used[d]}
        domain_budgets.grant(connection, batch, budgets)
        waiting = [host for host in waiting if host.domain in budgets or host.domain not in used]
    host_queues.wake(connection, [HostQueue(host.host, batch, Work.PAGE) for host in waiting])
    if used:
        batches.raise_trust_scale(connection, batch, scale)
    return bool(waiting)
