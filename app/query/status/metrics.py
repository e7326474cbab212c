"""A sample as Prometheus metrics. No label holds a host, a batch or a worker, so their number is bounded."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from longline.core.reasons import meaning_of
from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import CODES, STATES, state_of
from longline.query.status.sample import VISIT_STAGES, Cluster, Crawl, Sample
from longline.state.throughput import OUTCOMES, RATE_SECONDS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def metrics_of(sample: Sample) -> bytes:
    return generate_latest(_Sampled(sample))


class _Sampled(Collector):
    """What a server that is away would have told is left out: a zero would read as a counter's reset."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    def collect(self) -> Iterator[Metric]:
        crawl, cluster, findings = self._sample.crawl, self._sample.cluster, diagnose(self._sample)
        state, codes = state_of(findings), {finding.code for finding in findings}
        yield _gauges("server_up", "Whether it answers.", "server", {"postgresql": bool(crawl), "redis": bool(cluster)})
        yield _gauges("state", "1 for the crawl's state.", "state", {name: name == state for name in STATES})
        yield _gauges("finding", "1 for each finding that holds.", "code", {code: code in codes for code in CODES})
        waiting = ({"fetch": crawl.visits("sent")} if crawl else {}) | (cluster.waiting if cluster else {})
        yield _gauges("queue_depth", "Messages that wait for a worker.", "stage", waiting)
        if cluster:
            yield from _of_cluster(cluster)
        if crawl:
            yield from _of_throughput(crawl)
            yield from _of_frontier(crawl)
        if lag := self._sample.search:
            yield _gauge("search_up", "Whether OpenSearch answers, and takes what it is sent.", not lag.trouble)
            if lag.changes is not None and lag.seconds is not None:
                yield _gauge("search_lag_changes", "Changes that its index has yet to take in.", lag.changes)
                yield _gauge("search_lag_seconds", "The age of the oldest of them.", lag.seconds)


def _of_cluster(cluster: Cluster) -> Iterator[Metric]:
    yield _gauge("dispatcher_up", "Whether a dispatcher is at work.", cluster.dispatching)
    yield _gauges("workers", "Live workers that serve the stage.", "stage", cluster.workers)
    yield _gauge("fetch_capacity", "Visits that can be fetched at once.", sum(own.capacity for own in cluster.fetchers))


def _of_throughput(crawl: Crawl) -> Iterator[Metric]:
    totals = crawl.throughput.totals
    pages = CounterMetricFamily("longline_pages", "Pages fetched and settled.", labels=["outcome"])
    for outcome in OUTCOMES:
        pages.add_metric([outcome], totals[outcome])
    yield pages
    yield CounterMetricFamily("longline_requests", "Requests sent, of every kind.", totals["requests"])
    yield CounterMetricFamily("longline_received_bytes", "Bytes received.", totals["bytes"])
    for name, rate in asdict(crawl.throughput.rates).items():
        yield _gauge(f"{name}_per_second", f"Over the last {RATE_SECONDS} seconds.", rate)
    if last := crawl.throughput.last_page_at:
        yield _gauge("last_page_timestamp_seconds", "When a page was last settled.", last.timestamp())


def _of_frontier(crawl: Crawl) -> Iterator[Metric]:
    counts = asdict(crawl.progress)
    reasons: Counter[tuple[str, str]] = Counter()
    for state, own in counts.pop("reasons").items():
        for reason, count in own.items():
            reasons[state, reason if meaning_of(reason) else "other"] += count
    yield _gauges("urls", "URLs by their present state.", "state", counts)
    by_reason = GaugeMetricFamily("longline_url_reasons", "URLs by the reason for it.", labels=["state", "reason"])
    for labels, count in sorted(reasons.items()):
        by_reason.add_metric(labels, count)
    yield by_reason
    yield _gauges("visits", "Visits under way.", "stage", {stage: crawl.visits(stage) for stage in VISIT_STAGES})
    yield _gauges("visit_pages", "Their pages.", "stage", {stage: crawl.pages(stage) for stage in VISIT_STAGES})
    yield _gauges("hosts", "Hosts that have work.", "state", crawl.hosts.states)
    yield _gauges("walls", "Walls that stand.", "kind", crawl.walls.by_kind)
    yield _gauge("walled_urls", "URLs whose answers they hold back.", crawl.walls.urls)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"longline_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"longline_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
