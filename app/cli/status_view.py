"""A sample of a crawl as lines of text."""

from collections.abc import Iterator
from datetime import UTC, datetime

from longline.cli.counts import batch_table, breakdown
from longline.cli.output import cell, table
from longline.cli.walls import WALLS_HEADING, wall_lines
from longline.core.plain_text import one_line
from longline.core.units import byte_size, count_of, duration
from longline.query.search.opensearch_lag import MOST_CHANGES_COUNTED, SearchLag
from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import Finding, pace, state_of
from longline.query.status.host_activity import MOST_COUNTED, Hosts
from longline.query.status.record import stage_loads
from longline.query.status.sample import Cluster, Crawl, Sample

_OUTCOMES = ("stored", "duplicate", "redirected", "skipped", "failed", "gone")
_TROUBLED_WHILE_WATCHING = 5


def still_lines(where: str, sample: Sample, crawl: Crawl) -> Iterator[str]:
    yield _headline(where, sample)
    yield from breakdown(crawl.progress)
    if crawl.batches:
        yield from ["", *batch_table(crawl.batches)]
    findings = diagnose(sample)
    if state_of(findings) != "done":
        yield from ["", *_verdict(findings)]
        if crawl.loads or crawl.throughput.rates.requests:
            yield from ["", *table(_figures(crawl, sample.cluster))]
        yield from _host_tables(crawl.hosts, None)
    elif lasting := [one_line(finding.text, 600) for finding in findings if finding.code in ("login", "ignored")]:
        yield from ["", *lasting]
    yield from _search_lines(sample.search)
    if crawl.walls.largest:
        yield from ["", WALLS_HEADING, *(f"  {line}" for line in wall_lines(crawl.walls.largest))]


def live_lines(where: str, sample: Sample) -> Iterator[str]:
    """What matters most comes first, as a terminal cuts off the end."""
    yield f"{cell(datetime.now(UTC))}  {_headline(where, sample)}"
    yield from _verdict(diagnose(sample))
    if crawl := sample.crawl:
        outcomes = (f"{count:,} {state}" for state in _OUTCOMES if (count := getattr(crawl.progress, state)))
        yield from ["", *table([*_figures(crawl, sample.cluster), ("Outcomes", ", ".join(outcomes) or "none yet")])]
        yield from _search_lines(sample.search)
        yield from _host_tables(crawl.hosts, _TROUBLED_WHILE_WATCHING)
        yield from ["", *breakdown(crawl.progress)]


def _headline(where: str, sample: Sample) -> str:
    parts = [count_of(sample.crawl.progress.stored, "document")] if sample.crawl else []
    if sample.cluster:
        workers = len(sample.cluster.fetchers)
        parts.append(f"{count_of(workers, 'fetch worker')} running" if workers else "no workers running")
    return f"{where}: {', '.join(parts)}" if parts else where


def _verdict(findings: list[Finding]) -> Iterator[str]:
    first, *rest = (one_line(finding.text, 600) for finding in findings)
    yield from [f"{state_of(findings).capitalize()}. {first}", *rest]


def _figures(crawl: Crawl, cluster: Cluster | None) -> Iterator[tuple[str, str]]:
    rates, hosts = crawl.throughput.rates, crawl.hosts
    yield "Rate", f"{pace(rates.pages)} pages, {pace(rates.requests)} requests and {byte_size(rates.bytes)} a second"
    yield (
        "URLs",
        f"{'about ' * crawl.estimated}{crawl.progress.queued:,} queued, "
        f"{crawl.pages('sent', 'fetching'):,} being fetched, {crawl.pages('fetched'):,} being processed",
    )
    if states := [f"{count:,} {state.replace('_', ' ')}" for state, count in hosts.states.items() if count]:
        yield "Hosts", "about " * hosts.estimated + ", ".join(states).replace(" gap", " in the gap")
    if cluster:
        stages = stage_loads(crawl, cluster)
        yield "Backlog", ", ".join(f"{stage} {own['waiting']:,}" for stage, own in stages.items()) + " (visits waiting)"
        yield "Workers", ", ".join(f"{stage} {own['workers']:,}" for stage, own in stages.items())


def _search_lines(lag: SearchLag | None) -> Iterator[str]:
    if lag is None:
        return
    said = ["its lag is not known" if lag.changes is None else "up to date"]
    if lag.changes:
        more = " or more" * (lag.changes >= MOST_CHANGES_COUNTED)
        said = [f"{count_of(lag.changes, 'change')}{more} behind, the oldest for {duration(lag.seconds or 0)}"]
    said += [f"{count_of(lag.purges, 'purge')} still to erase"] if lag.purges else []
    said += [one_line(lag.trouble, 600)] if lag.trouble else []
    yield from ["", f"Search index: {'; '.join(said)}"]


def _host_tables(hosts: Hosts, most_troubled: int | None) -> Iterator[str]:
    busy = [(own.host, pace(own.requests_per_second), duration(own.gap), _queued(own.queued)) for own in hosts.busiest]
    if busy:
        yield from ["", *table([("BUSIEST", "REQUESTS/S", "GAP", "QUEUED"), *busy])]
    troubled = [
        (own.host, _queued(own.queued), own.failures, own.until, one_line(own.trouble, 100))
        for own in hosts.troubled[:most_troubled]
    ]
    if troubled:
        yield from ["", *table([("TROUBLED", "QUEUED", "FAILURES", "UNTIL", "AFTER"), *troubled])]


def _queued(count: int) -> str:
    return f"{count:,}{'+' * (count >= MOST_COUNTED)}"
