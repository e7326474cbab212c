"""A sample of a crawl as plain values, for JSON."""

from dataclasses import asdict, fields
from datetime import UTC, datetime
from typing import Any

from longline.core.queue_names import STAGES
from longline.query.progress import Progress
from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import state_of
from longline.query.status.sample import VISIT_STAGES, Cluster, Crawl, Sample

_CRAWL_KEYS = (
    "estimated",
    "batches",
    "rates",
    "visits",
    "hosts",
    "busiest",
    "troubled",
    "walls",
    "last_page_at",
    "next_recrawl_at",
)


def as_record(where: str, sample: Sample) -> dict[str, Any]:
    """Always the same keys. What a server that is away would have told is null."""
    crawl, cluster, findings = sample.crawl, sample.cluster, diagnose(sample)
    record = {"corpus": where, "at": crawl.at if crawl else datetime.now(UTC)}
    unknown = dict.fromkeys((*(field.name for field in fields(Progress)), *_CRAWL_KEYS))
    return {
        **record,
        "state": state_of(findings),
        "findings": findings,
        **(_crawl_record(crawl) if crawl else unknown),
        "dispatcher": cluster and cluster.dispatching,
        "fetch_workers": cluster and len(cluster.fetchers),
        "stages": crawl and cluster and stage_loads(crawl, cluster),
        "search": sample.search,
    }


def _crawl_record(crawl: Crawl) -> dict[str, Any]:
    return asdict(crawl.progress) | {
        "estimated": crawl.estimated or crawl.hosts.estimated,
        "batches": crawl.batches,
        "rates": crawl.throughput.rates,
        "visits": {stage: {"visits": crawl.visits(stage), "pages": crawl.pages(stage)} for stage in VISIT_STAGES},
        "hosts": crawl.hosts.states,
        "busiest": crawl.hosts.busiest,
        "troubled": crawl.hosts.troubled,
        "walls": crawl.walls.largest,
        "last_page_at": crawl.throughput.last_page_at,
        "next_recrawl_at": crawl.next_recrawl_at,
    }


def stage_loads(crawl: Crawl, cluster: Cluster) -> dict[str, dict[str, int]]:
    waiting = cluster.waiting | {"fetch": crawl.visits("sent")}
    return {stage: {"waiting": waiting[stage], "workers": cluster.workers[stage]} for stage in STAGES}
