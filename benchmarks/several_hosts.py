"""One crawl on three worker hosts in network namespaces, through an upgrade, partitions and failovers.

It needs Linux, root and iproute2, and leaves the machine's own network alone. The exit status is 1 if a page was
lost or doubled, a site was asked too soon, or the crawl did not go on.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import host_faults
import lagging_standby
import namespaces
from faults import GrowingSite
from host_cluster import ROOT, HostCluster, install
from namespaces import require
from replicated_servers import PostgresPair, RedisPair, sql
from warcio import ArchiveIterator

from longline.core.settings.model import Settings
from longline.runtime.private_servers.binaries import find_postgres, find_redis
from longline.runtime.private_servers.download_cache import cached_programs
from longline.testweb import TestWeb
from longline.testweb.log import gaps

sys.path.insert(0, str(ROOT / "tests"))
from s3_server import KEY, SEAWEEDFS, SECRET, S3Server

RELEASE = "2bbd9bb"
MOVING_WITHIN = 120.0
_IS_DONE = "SELECT NOT EXISTS (SELECT FROM longline.frontier WHERE kind = 'page')"
MACHINES = ("worker1", "worker2", "worker3", "db1", "db2", "redis1", "redis2", "arbiter")
FAULTS: dict[str, Callable[[HostCluster], AbstractContextManager[None]]] = {
    "latency": host_faults.add_latency,
    "worker-cut-off": host_faults.cut_worker_off,
    "redis-cut-off": partial(host_faults.fail_redis_over, frozen=False),
    "redis-frozen": partial(host_faults.fail_redis_over, frozen=True),
    "postgres-cut-off": partial(host_faults.promote_standby, frozen=False),
    "postgres-frozen": partial(host_faults.promote_standby, frozen=True),
    "commits-lost": lagging_standby.lose_commits,
    "purge-lost": lagging_standby.lose_a_purge,
}


def deploy(options: argparse.Namespace, machines: list[namespaces.Machine], web: TestWeb, s3: S3Server) -> HostCluster:
    *workers, db1, db2, redis1, redis2, arbiter = machines
    postgres, redis = PostgresPair(db1, db2), RedisPair(redis1, redis2, arbiter)
    hooks, *sites = (web.site(address=f"127.1.0.{number + 1}", latency=0.02) for number in range(options.sites + 2))
    late, *growing = (GrowingSite(site, 3) for site in sites)
    late.growing = False
    settings = {
        "database_url": f"postgresql://crawler@{db1.address}/crawl",
        "redis_url": f"redis://{redis1.address}/0",
        "s3_url": "s3://corpus/warc",
        "s3_endpoint": s3.endpoint,
        "allow_networks": namespaces.SITES,
        "contact": "nobody@example.org",
        "parse_processes": 1,
        "seen_filter": "bloom",  # beside each process's own memory of links, so that both can be ahead
        "bloom_error_rate": 1e-9,
        "bloom_capacity": 1_000_000,
    }
    environment = {f"LONGLINE_{key.upper()}": str(value) for key, value in settings.items()}
    environment |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    return HostCluster(workers, postgres, redis, growing, late, hooks, options.installs / RELEASE, environment)


def crawl(cluster: HostCluster, options: argparse.Namespace) -> None:
    def go_through(name: str, fault: AbstractContextManager[None]) -> None:
        print(name, flush=True)
        with fault:
            seconds = cluster.seconds_until_moving(MOVING_WITHIN)
            print("  page stored {:.0f} s, all sites asked {:.0f} s, all workers back {:.0f} s".format(*seconds))
            cluster.expect(max(seconds) <= MOVING_WITHIN, f"the crawl was not moving after {name}")

    cluster.longline("migrate")
    cluster.longline("seed", *cluster.seeds, "--name", "sites")
    cluster.start_workers()
    require(lambda: cluster.stored() > 10 * len(cluster.sites), f"release {RELEASE} crawls")
    go_through("upgrade", host_faults.upgrade(cluster, options.installs / options.commit))
    doctor = cluster.longline("doctor", check=False)
    print(doctor.stdout)
    cluster.expect(doctor.returncode == 0, "doctor found an error")
    for name in options.faults:
        go_through(name, FAULTS[name](cluster))
    for site in cluster.sites:
        site.growing = False
    require(lambda: sql(cluster.postgres.primary, _IS_DONE) == [(True,)], "the crawl is done", 600)
    cluster.stop_workers()


def archived(cluster: HostCluster, s3: S3Server) -> Counter[str]:
    """By another reader than Longline's, from the objects that the corpus goes by."""
    urls: Counter[str] = Counter()
    for (name,) in sql(cluster.postgres.primary, "SELECT name FROM longline.warc_files WHERE NOT replaced"):
        data = s3.client.get_object(Bucket="corpus", Key=f"warc/{name}")["Body"].read()
        records = (one for one in ArchiveIterator(io.BytesIO(data)) if one.rec_type in ("response", "revisit"))
        urls.update(record.rec_headers["WARC-Target-URI"] for record in records)
    return urls


def judge(cluster: HostCluster, s3: S3Server) -> None:
    sites = [site for site in (*cluster.sites, cluster.late) if site.site.log]
    expected = Counter(url for site in sites for url in site.urls() if url not in cluster.purged)
    exported = Counter(row["url"] for row in cluster.rows("export", "--fields", "url"))
    all_gaps = [gap for site in sites for gap in gaps(site.site.log)]
    short = sum(gap < Settings().delay for gap in all_gaps)
    asked = sum(entry.target.startswith("/p") for site in sites for entry in site.site.log)
    verified = cluster.report("verify")
    print(f"{len(expected):,} pages, {len(exported):,} exported, {asked - len(expected):,} fetched again")
    print(f"{short} overlaps or short gaps; the shortest gap was {min(all_gaps):.3f} s")
    print(f"verify: damage {verified['damage']}, {verified['lost']} lost, {verified['unknown']} unknown objects")
    cluster.expect(exported == expected, "the export does not have every page once")
    cluster.expect(short == 0, "a site was asked too soon")
    cluster.expect(verified["clean"] and not verified["lost"], "verify is not clean")
    if verified["clean"]:
        cluster.expect(archived(cluster, s3) == expected, "the WARC files do not have every page once")


def run(options: argparse.Namespace) -> list[str]:
    began, machines = time.monotonic(), namespaces.make_machines(MACHINES, options.keep)
    (options.keep / "s3").mkdir()
    with TestWeb() as web, S3Server(options.keep / "s3", namespaces.HUB) as s3:
        cluster = deploy(options, list(machines.values()), web, s3)
        try:
            crawl(cluster, options)
        except RuntimeError as error:
            cluster.wrong.append(str(error))
        judge(cluster, s3)
    print(f"{time.monotonic() - began:.0f} s in all, and a load average of {os.getloadavg()[2]:.1f}")
    return cluster.wrong


def prepare(options: argparse.Namespace) -> None:
    """All that needs the network."""
    for commit in (RELEASE, options.commit):
        install(commit, options.installs / commit)
    find_postgres(None, print, threading.Event())
    find_redis(print, threading.Event())
    cached_programs(SEAWEEDFS, print, threading.Event())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--commit", default="HEAD", help="to upgrade to")
    parser.add_argument("--sites", type=int, default=20, choices=range(1, 251), metavar="N")
    parser.add_argument("--faults", nargs="*", choices=FAULTS, default=list(FAULTS), help="after the upgrade")
    parser.add_argument("--installs", type=Path, help="a folder in which to keep the two installations for later runs")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs")
    options = parser.parse_args()
    if namespaces.is_isolated():
        sys.stdout.reconfigure(line_buffering=True)
        wrong = run(options)
        print("\n".join(wrong) or "Nothing was lost, doubled or impolite.")
        sys.exit(bool(wrong))
    if sys.platform != "linux" or os.geteuid():
        parser.error("network namespaces need Linux and root")
    options.commit = subprocess.check_output(
        ["git", "-C", ROOT, "rev-parse", "--short", options.commit], text=True
    ).strip()
    with tempfile.TemporaryDirectory() as scratch:
        options.installs = (options.installs or Path(scratch)).resolve()
        folder = (options.keep or Path(scratch, "logs")).resolve()
        folder.mkdir()
        for path in (scratch, folder):
            os.chmod(path, 0o755)  # PostgreSQL runs as another user
        prepare(options)
        namespaces.run_isolated(f"--commit={options.commit}", f"--installs={options.installs}", f"--keep={folder}")


if __name__ == "__main__":
    main()
