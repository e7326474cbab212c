"""A crawl's state at one moment. Reading it takes no longer for a large corpus than for a middling one."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from redis import Redis
from sqlalchemy import Connection, text

from longline.core.queue_names import PERIODIC_QUEUE, PROCESS_QUEUES, RENDER_QUEUE
from longline.core.settings.controls import Controls
from longline.core.settings.model import Settings
from longline.query.logins import failing_logins
from longline.query.overview import list_batches
from longline.query.progress import Progress, overview
from longline.query.search.opensearch_lag import SearchLag
from longline.query.status.host_activity import Hosts, read_hosts
from longline.query.walls import Walls, read_walls
from longline.state.batches import IS_RUNNING
from longline.state.host_gaps import gap_parameters
from longline.state.incarnations import LOST_LEASES_END
from longline.state.settings.live import read_controls
from longline.state.settings.sources import Layers
from longline.state.settings.stored import stored_layers
from longline.state.throughput import Throughput, read_throughput
from longline.state.worker_registry import FetchWorker, Presence, WorkerRegistry
from longline.state.worker_trouble import is_storage_trouble, read_trouble

VISIT_STAGES = ("sent", "fetching", "fetched")

_VISITS = text("""
    SELECT stage, (SELECT queue FROM hosts WHERE id = host_id), count(*), sum(size) FROM visits GROUP BY 1, 2
""")
_LOST_LEASES_END = text(f"SELECT {LOST_LEASES_END}")
_NEXT_DUE = text(f"""
    SELECT now(), min(least((SELECT min(due_at) FROM members WHERE batch_id + 0 = b.id),
                            (SELECT min(due_at) FROM listings WHERE batch_id + 0 = b.id)))
    FROM batches b WHERE {IS_RUNNING}
""")


class StageLoad(NamedTuple):
    stage: str
    pin: str | None  # the queue that their hosts are pinned to
    visits: int
    pages: int


@dataclass(frozen=True, kw_only=True)
class Crawl:
    """What PostgreSQL knows."""

    at: datetime
    settings: Settings
    controls: Controls
    progress: Progress
    estimated: bool  # how `progress` splits the frontier between queued and budget
    batches: list[dict[str, Any]]
    throughput: Throughput
    loads: list[StageLoad]
    hosts: Hosts
    walls: Walls
    failing_logins: dict[str, str] = field(default_factory=dict)  # by host, why
    next_recrawl_at: datetime | None
    lost_leases_end: datetime | None = None  # after a failover

    def visits(self, *stages: str) -> int:
        return sum(load.visits for load in self.loads if load.stage in stages)

    def pages(self, *stages: str) -> int:
        return sum(load.pages for load in self.loads if load.stage in stages)


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """What Redis knows."""

    dispatching: bool
    fetchers: list[FetchWorker]
    workers: dict[str, int]  # by stage
    waiting: dict[str, int]  # messages, by stage after fetch
    trouble: str | None  # as a worker reported it a moment ago
    cannot_store: bool


@dataclass(frozen=True)
class Outage:
    server: str
    summary: str  # fit for anyone to read
    detail: str | None = None  # may name addresses and users

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary


@dataclass(frozen=True)
class Sample:
    crawl: Crawl | None
    cluster: Cluster | None
    outages: list[Outage]
    search: SearchLag | None = None  # only with `search_url`


def read_crawl(connection: Connection, local: Layers) -> Crawl:
    controls, settings = read_controls(connection), stored_layers(connection, local).settings
    at, next_recrawl_at = connection.execute(_NEXT_DUE).one()
    counts, throughput = overview(connection), read_throughput(connection, settings.visit_seconds)
    return Crawl(
        at=at,
        settings=settings,
        controls=controls,
        progress=counts.corpus,
        estimated=counts.estimated,
        batches=list_batches(connection, counts.batches),
        throughput=throughput,
        loads=[StageLoad._make(row) for row in connection.execute(_VISITS)],
        hosts=read_hosts(connection, settings, throughput.seconds),
        walls=read_walls(connection),
        failing_logins=failing_logins(connection),
        next_recrawl_at=next_recrawl_at,
        lost_leases_end=connection.scalar(_LOST_LEASES_END, gap_parameters(settings)),
    )


def read_cluster(redis: Redis, prefix: str) -> Cluster:
    registry, queues = WorkerRegistry(redis, prefix), (*PROCESS_QUEUES, PERIODIC_QUEUE, RENDER_QUEUE)
    waiting = {queue.removeprefix("longline."): redis.llen(prefix + queue) for queue in queues}
    fetchers, present = registry.live(), Presence(redis, prefix).by_stage()
    trouble = read_trouble(redis, prefix)
    return Cluster(
        dispatching=registry.dispatching(),
        fetchers=fetchers,
        workers={"fetch": len(fetchers)} | {stage: present[stage] for stage in waiting},
        waiting=waiting,
        trouble=trouble,
        cannot_store=is_storage_trouble(redis, prefix),
    )
