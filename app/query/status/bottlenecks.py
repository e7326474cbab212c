"""Finds what limits a crawl whose parts are all running."""

import math
from collections.abc import Iterator

from longline.core.units import byte_size, duration
from longline.query.status.findings import Finding, pace, some
from longline.query.status.sample import VISIT_STAGES, Cluster, Crawl

_NEAR = 0.6  # of a cap. Rates lag, as a visit is counted when it ends.
_USUAL_PAGE = 50_000
_BEHIND_SECONDS = 10
_FEW_READY = 0.25  # of the active hosts; with more waiting their turn, more hosts would not help
_REMEDIES = {
    "parse": "Raise parse_processes, or start another `longline worker process`.",
    "dedup": "It waits on PostgreSQL, or needs more parse_processes.",
    "store": "It waits on PostgreSQL and the storage, or needs more parse_processes.",
    "render": "Raise render_processes, or start another `longline worker render`.",
}


def bottlenecks(crawl: Crawl, cluster: Cluster) -> list[Finding]:
    """Only the first that binds: those after it cannot be judged while it does."""
    for findings in (_behind(crawl, cluster), _caps(crawl), _full_pools(crawl, cluster), _few_hosts(crawl)):
        if found := list(findings):
            return found
    return []


def _behind(crawl: Crawl, cluster: Cluster) -> Iterator[Finding]:
    fetched, stage = crawl.pages("fetched"), max(_REMEDIES, key=lambda stage: cluster.waiting[stage])
    fills_room = 2 * fetched >= crawl.settings.max_in_flight * len(cluster.fetchers)
    lasts_long = cluster.waiting[stage] > 1 and fetched > _BEHIND_SECONDS * crawl.throughput.rates.pages
    if fills_room or lasts_long:
        name = stage.capitalize() if cluster.waiting[stage] else "Processing"
        pages = some(fetched, "fetched page is", "fetched pages are")
        yield Finding("behind", f"{name} is behind: {pages} not yet stored. {_REMEDIES[stage]}")


def _caps(crawl: Crawl) -> Iterator[Finding]:
    settings, rates, hosts = crawl.settings, crawl.throughput.rates, crawl.hosts
    pages, size, fetches = settings.max_pages_per_second, settings.max_bytes_per_second, settings.max_fetches
    answer = crawl.throughput.response_seconds
    reachable = min(hosts.ceiling, hosts.active / answer if answer else math.inf)
    # A cap so low that no visit has ended lately binds too.
    if pages and pages < reachable and not 0 < rates.requests < _NEAR * pages:
        yield Finding("max_pages_per_second", f"max_pages_per_second caps the crawl at {pages:g} a second.")
    elif size and (rates.bytes >= _NEAR * size if rates.bytes else size < _USUAL_PAGE * min(reachable, hosts.active)):
        yield Finding("max_bytes_per_second", f"max_bytes_per_second caps the crawl at {byte_size(size)} a second.")
    elif fetches and hosts.active * answer > fetches * (answer + hosts.usual_gap):
        yield Finding("max_fetches", f"max_fetches allows {some(fetches, 'request', 'requests')} at once.")


def _full_pools(crawl: Crawl, cluster: Cluster) -> Iterator[Finding]:
    """The workers of each pinned queue have room of their own, as have the ordinary ones."""
    served = {worker.queue for worker in cluster.fetchers}
    for queue in sorted(served, key=str) if crawl.hosts.states["ready"] else ():
        sizes = [worker.capacity for worker in cluster.fetchers if worker.queue == queue]
        loads = [load for load in crawl.loads if (load.pin if load.pin in served else None) == queue]
        visits = sum(load.visits for load in loads if load.stage in VISIT_STAGES[:2])
        pages, whose = sum(load.pages for load in loads), f" of the queue {queue}" if queue else ""
        if visits >= 0.9 * sum(sizes):
            yield Finding(
                "fetch_workers_full",
                f"The fetch workers{whose} are full, with {some(visits, 'visit', 'visits')} at once. "
                "Raise fetch_concurrency, or start another `longline worker fetch`.",
            )
        elif pages and pages + crawl.settings.visit_pages > 0.9 * crawl.settings.max_in_flight * len(sizes):
            yield Finding(
                "max_in_flight",
                f"The visits under way{whose} hold {some(pages, 'page', 'pages')}, all that max_in_flight allows. "
                "Raise it, or start another `longline worker fetch`.",
            )


def _few_hosts(crawl: Crawl) -> Iterator[Finding]:
    hosts, answer = crawl.hosts, crawl.throughput.response_seconds
    if not hosts.active or hosts.states["ready"] > max(2, _FEW_READY * hosts.active):
        return
    subject = some(hosts.active, "host has", "hosts have", about=hosts.estimated)
    if hosts.ceiling == math.inf or answer > hosts.usual_gap:
        taking = f" They take {duration(answer)} on average." * (answer > 0)
        yield Finding(
            "few_hosts",
            f"{subject} work, and a host gets one request at a time, so its answers set the pace.{taking} "
            "More hosts would raise it.",
        )
    else:
        gap = f"{'mostly ' * (abs(hosts.ceiling * hosts.usual_gap - hosts.active) > 0.01)}{duration(hosts.usual_gap)}"
        remedy = "More hosts" if hosts.asking == hosts.active else "More hosts, or a lower delay,"
        yield Finding(
            "gap",
            f"{subject} work, and the gap between requests to a host is {gap}, which allows at most "
            f"{pace(hosts.ceiling)} a second. {remedy} would raise that.",
        )
    if hosts.slowest_asker:
        host, seconds = hosts.slowest_asker
        others = f", the longest of {hosts.asking:,} hosts that ask for more than the delay" * (hosts.asking > 1)
        yield Finding("crawl_delay", f"The robots.txt of {host} asks for a Crawl-delay of {duration(seconds)}{others}.")
