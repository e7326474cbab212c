"""Says in words what a crawl is doing, and why it is not doing more."""

from collections.abc import Iterator
from datetime import timedelta

from longline.core.queue_names import STAGES
from longline.query.status.bottlenecks import bottlenecks
from longline.query.status.findings import Finding, listed, some, when
from longline.query.status.sample import Cluster, Crawl, Sample

_OVERDUE = timedelta(seconds=10)
_LOGINS_TOLD = 10
_GO_ON = "`longline crawl` or `longline up` goes on"


def diagnose(sample: Sample) -> list[Finding]:
    """The main cause first."""
    crawl, cluster = sample.crawl, sample.cluster
    findings = [Finding(f"no_{outage.server.lower()}", f"{str(outage).rstrip('.')}.") for outage in sample.outages]
    if crawl and cluster:
        findings += _causes(crawl, cluster)
    return findings + list(_asides(crawl)) if crawl else findings


def _causes(crawl: Crawl, cluster: Cluster) -> list[Finding]:
    if crawl.controls.paused:
        return [Finding("paused", "The crawl is paused: `longline resume` goes on.")]
    if crawl.lost_leases_end and crawl.lost_leases_end > crawl.at:
        until = when(crawl.lost_leases_end, crawl.at)
        return [
            Finding("failover", f"PostgreSQL has a new primary. Visits wait for the old one's leases, until {until}.")
        ]
    if not (crawl.hosts.active or crawl.loads):
        return [_rest(crawl, cluster)]
    if not any(cluster.workers.values()):
        return [Finding("no_workers", f"There is work, but no workers are running: {_GO_ON}.")]
    if faults := list(_faults(crawl, cluster)):
        return faults
    troubles = [Finding("worker_trouble", f"A worker reports: {cluster.trouble}.")] if cluster.trouble else []
    return [*troubles, *bottlenecks(crawl, cluster)] or [Finding("running", "Nothing is holding the crawl back.")]


def _faults(crawl: Crawl, cluster: Cluster) -> Iterator[Finding]:
    if cluster.trouble and cluster.cannot_store:
        yield Finding("storage", f"The workers {cluster.trouble}. Fetching waits for them, and nothing is lost.")
    if not cluster.dispatching:
        yield Finding("no_dispatcher", "No dispatcher is handing out visits: start `longline worker dispatch`.")
    yield from _unserved(crawl, cluster)
    if missing := [stage for stage in STAGES[1:] if not cluster.workers[stage]]:
        yield Finding(
            "no_process_worker", f"No worker is running for {', '.join(missing)}: start `longline worker process`."
        )
    ready_since = crawl.hosts.next_at.get("ready")
    is_idle = cluster.dispatching and cluster.fetchers and not (crawl.loads or crawl.throughput.rates.requests)
    if is_idle and ready_since and crawl.at - ready_since > _OVERDUE and not any(_unserved(crawl, cluster)):
        yield Finding(
            "not_dispatched",
            f"{some(crawl.hosts.states['ready'], 'host is', 'hosts are')} ready, but no visit is sent. "
            "`crawl` with seeds works only on its own batch; `longline up` works on all.",
        )


def _unserved(crawl: Crawl, cluster: Cluster) -> Iterator[Finding]:
    served, pins = {worker.queue for worker in cluster.fetchers}, crawl.hosts.pins
    if not served or (None not in served and None in pins):
        whose = " for hosts that are not pinned" if served else ""
        yield Finding("no_fetch_worker", f"No fetch worker is running{whose}: start `longline worker fetch`.")
    elif not (crawl.settings.queue_fallback and None in served) and (
        queues := sorted(pin for pin in pins if pin and pin not in served)
    ):
        yield Finding(
            "no_queue_worker",
            f"{some(sum(pins[queue] for queue in queues), 'host is', 'hosts are')} pinned to {listed(queues)}, where "
            f"no worker listens: start `longline worker fetch --queue {queues[0]}`.",
        )


def _rest(crawl: Crawl, cluster: Cluster) -> Finding:
    """Why there is nothing to fetch now."""
    hosts, recrawl_at = crawl.hosts, crawl.next_recrawl_at
    if times := [at for state, at in hosts.next_at.items() if state != "paused"]:
        first = min([*times, recrawl_at] if recrawl_at and recrawl_at > crawl.at else times)
        alone = "" if cluster.fetchers else f" No workers are running: {_GO_ON}."
        return Finding("nothing_due", f"Nothing is due until {when(first, crawl.at)}.{alone}")
    if hosts.states["paused"]:
        return Finding("paused", "All the work that is left is on paused hosts.")
    if crawl.progress.queued:
        waiting = some(crawl.progress.queued, "URL waits", "URLs wait")
        if cluster.dispatching:
            return Finding("nothing_due", f"{waiting} for the dispatcher to review their domains' budgets.")
        return Finding("no_workers", f"{waiting}, but no dispatcher is running: {_GO_ON}.")
    if recrawl_at and recrawl_at < crawl.at - _OVERDUE:
        remedy = "`longline beat` queues them" if cluster.dispatching else _GO_ON
        return Finding("recrawls_due", f"Recrawls or polls have been due since {when(recrawl_at, crawl.at)}: {remedy}.")
    later = f" The next recrawl or poll is due at {when(recrawl_at, crawl.at)}." if recrawl_at else ""
    return Finding("done", f"No URL is waiting.{later}")


def _asides(crawl: Crawl) -> Iterator[Finding]:
    hosts, controls = crawl.hosts, crawl.controls
    if walls := crawl.walls.largest:
        named, more = listed([f"{wall.host} ({wall.description})" for wall in walls]), crawl.walls.urls
        yield Finding("wall", f"Behind a wall, with {some(more, 'URL', 'URLs')} held back: {named}.")
    if count := hosts.states["backing_off"]:
        subject = some(count, "host is", "hosts are", about=hosts.estimated)
        yield Finding("backing_off", f"{subject} backing off for under a minute, after failures or Retry-After.")
    if count := hosts.states["parked"]:
        subject = some(count, "host is", "hosts are", about=hosts.estimated)
        until = f"{', the first' * (count > 1)} until {when(hosts.next_at['parked'], crawl.at)}"
        yield Finding("parked", f"{subject} parked after failures, Retry-After or a wall{until}.")
    for host, trouble in list(crawl.failing_logins.items())[:_LOGINS_TOLD]:
        yield Finding("login", f"{host}: {trouble}.")
    for ignored, names in controls.ignoring_hosts.items():
        yield Finding("ignored", f"Ignoring {ignored.replace(',', ', ')} on {', '.join(names)}.")
    if paused := controls.paused_hosts:
        yield Finding("paused_hosts", f"Paused until `longline resume HOST`: {listed(paused)}.")
    if blocked := controls.blocked_domains:
        yield Finding("blocked", f"Blocked until `longline unblock HOST`: {listed(blocked)}.")
    left_out = {batch["name"]: batch["progress"]["reasons"].get("skipped", {}).get("budget") for batch in crawl.batches}
    if spent := [name for name, count in left_out.items() if count]:
        urls = some(sum(left_out[name] for name in spent), "URL lies", "URLs lie", about=crawl.estimated)
        yield Finding("limits", f"{urls} beyond the --max-pages or --max-pages-per-host of {listed(spent)}.")
