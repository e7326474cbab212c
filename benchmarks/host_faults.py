"""What is done to the hosts during the crawl. Each returns at the moment from which recovery is timed."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from host_cluster import HostCluster
from namespaces import require, signal_all

from longline.core.settings.model import Settings

_LEASE = Settings().fetch_deadline + Settings().lease_seconds
LATENCY = 0.01  # seconds, each way
_DETECTION = 5  # seconds that a failover manager takes to give PostgreSQL's primary up


@contextmanager
def upgrade(cluster: HostCluster, new: Path) -> Iterator[None]:
    """As docs/backup.md says. The release knew no Sentinel, so the URLs change too."""
    dump = ["--format=custom", "--schema=longline", "--file=corpus.dump", cluster.environment["LONGLINE_DATABASE_URL"]]
    cluster.longline("hold-files", "--", cluster.postgres.programs / "pg_dump", *dump)
    cluster.stop_workers()
    cluster.installed = new
    cluster.environment |= {"LONGLINE_DATABASE_URL": cluster.postgres.url, "LONGLINE_REDIS_URL": cluster.redis.url}
    cluster.longline("migrate")
    cluster.start_workers()
    yield


@contextmanager
def add_latency(cluster: HostCluster) -> Iterator[None]:
    cluster.workers[2].delay(LATENCY)
    yield


@contextmanager
def cut_worker_off(cluster: HostCluster) -> Iterator[None]:
    """For longer than its leases, so that others take its sites while it can still reach them."""
    machine, began = cluster.workers[0], time.monotonic()
    machine.cut_off()
    time.sleep(_LEASE)
    seconds = cluster.seconds_until_moving(_LEASE + 30, without=machine)
    cluster.expect(max(seconds) < float("inf"), "the others did not take over from the worker that was cut off")
    print(f"  the other hosts had taken all its sites over {time.monotonic() - began:.0f} s after the cut")
    machine.let_back()
    yield


@contextmanager
def fail_redis_over(cluster: HostCluster, *, frozen: bool) -> Iterator[None]:
    old = cluster.redis.primary
    if frozen:
        signal_all(cluster.redis.processes[old], signal.SIGSTOP)
    else:
        old.cut_off()
    require(lambda: cluster.redis.primary is not old, "the Sentinels name another primary")
    yield
    signal_all(cluster.redis.processes[old], signal.SIGCONT)
    old.let_back()
    require(cluster.redis.is_whole, "the old primary is a replica")


@contextmanager
def promote_standby(cluster: HostCluster, *, frozen: bool) -> Iterator[None]:
    postgres = cluster.postgres
    postgres.replicate(synchronously=True)
    if frozen:
        postgres.signal_primary(signal.SIGSTOP)
    else:
        postgres.primary.cut_off()
    time.sleep(_DETECTION)
    postgres.promote()
    yield
    postgres.make_standby()
