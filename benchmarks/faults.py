"""Crawls through every kind of fault, in a seeded order, and checks that nothing is lost, doubled or impolite."""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import fault_cluster as faults
from fault_cluster import Cluster, cluster_in, wait_for
from warcio import ArchiveIterator

from longline import Crawler, LonglineError
from longline.core.settings.model import Settings
from longline.testweb import Reply, TestWeb, html
from longline.testweb.generated import article
from longline.testweb.log import gaps
from longline.testweb.messages import Request
from longline.testweb.site import NOT_FOUND, Site

MOVING_WITHIN = 60.0
FROZEN = "a fetch worker frozen past its lease"
_AHEAD = 30  # the pages that each page links on to


class GrowingSite:
    """It has at least `pages` pages, and more for as long as the faults go on."""

    def __init__(self, site: Site, pages: int) -> None:
        self.site, self.pages, self.growing = site, pages, True
        site.fallback(self._reply)

    def _reply(self, request: Request) -> Reply:
        if not request.target.removeprefix("/p").isdecimal():
            return NOT_FOUND
        number = int(request.target.removeprefix("/p"))
        if self.growing:
            self.pages = max(self.pages, number + _AHEAD)
        links = [f"/p{later}" for later in range(number + 1, min(number + _AHEAD, self.pages))]
        seed = f"{self.site.host}/{number}"
        return html(article(f"title {seed}", 6), article(seed, 300), links)

    def urls(self) -> list[str]:
        return [self.site.url(f"/p{number}") for number in range(self.pages)]

    def last_connection(self) -> int:
        return max((entry.connection for entry in self.site.log), default=-1)

    def pages_asked_after(self, connection: int) -> list[str]:
        """A visit keeps to one connection, so these were asked for by later visits."""
        entries = (entry for entry in self.site.log if entry.connection > connection)
        return [self.site.url(entry.target) for entry in entries if entry.target.startswith("/p")]


def fault_list(cluster: Cluster, lease: float, options: argparse.Namespace) -> list[tuple[str, Callable[[], None]]]:
    seconds = 1 if options.quick else 10
    kills = [faults.KINDS] if options.quick else [(kind,) for kind in faults.KINDS]
    chosen = [(f"kill -9 of {', '.join(kinds)}", partial(faults.kill, cluster, *kinds)) for kinds in kills]
    chosen += [
        (FROZEN, partial(faults.freeze, cluster, lease + 2)),
        ("every message delivered twice", partial(faults.deliver_twice, cluster, 2 * seconds)),
        ("Redis flushed", partial(faults.flush_redis, cluster)),
        ("Redis restarted empty", partial(faults.restart, cluster, "redis", signal.SIGKILL, seconds)),
        ("PostgreSQL restarted", partial(faults.restart, cluster, "postgres", signal.SIGINT, seconds)),
        ("the storage full, then freed", partial(faults.fill_storage, cluster, 2 * seconds, options.small_disk)),
        ("a worker joining and another leaving", partial(faults.join_and_leave, cluster)),
    ]
    if not options.quick:
        chosen += [
            ("kill -9 of PostgreSQL", partial(faults.restart, cluster, "postgres", signal.SIGKILL, seconds)),
            ("kill -9 of a fetch worker with its command", partial(faults.lose_machine, cluster)),
        ]
    cluster.chance.shuffle(chosen)
    return [fault for fault in chosen if options.only in fault[0]]


def stored(crawler: Crawler) -> int:
    with suppress(LonglineError):
        return crawler.progress().stored
    return 0


def seconds_until_moving(crawler: Crawler, sites: list[GrowingSite]) -> tuple[float, float]:
    """Until a page is stored, and until every host is asked again. Visits that had already begun do not count."""
    began, before = time.monotonic(), [site.last_connection() for site in sites]
    found: dict[str, float] = {}

    def look() -> bool:
        asked = list(map(GrowingSite.pages_asked_after, sites, before))
        with suppress(LonglineError):
            if "stored" not in found and any(crawler.why(urls[0]).state == "stored" for urls in asked if urls):
                found["stored"] = time.monotonic() - began
        if all(asked):
            found.setdefault("all", time.monotonic() - began)
        return len(found) == 2

    wait_for(look, 2 * MOVING_WITHIN)
    return found.get("stored", float("inf")), found.get("all", float("inf"))


def archived(folder: Path) -> Counter[str]:
    urls: Counter[str] = Counter()
    for path in folder.glob("*.warc.gz"):
        with path.open("rb") as file:
            records = (r for r in ArchiveIterator(file) if r.rec_type in ("response", "revisit"))
            urls.update(record.rec_headers["WARC-Target-URI"] for record in records)
    return urls


def judge(cluster: Cluster, sites: list[GrowingSite], storage: Path, delay: float, woken: float) -> list[str]:
    """Prints the figures, and returns what is wrong."""
    expected = Counter(url for site in sites for url in site.urls())
    exported = Counter(json.loads(line)["url"] for line in cluster.run("export", "--all").stdout.splitlines())
    verified = cluster.run("verify")
    short = slipped = asked = 0
    for site in (growing.site for growing in sites):
        entries = sorted(site.log, key=lambda entry: entry.started)
        early = [entry.started for entry, gap in zip(entries[1:], gaps(entries), strict=True) if gap < delay]
        # The request that slips is too close to the one before it, the one after it, or both.
        excused = [moment for moment in early if woken - 0.1 < moment < woken + 2 + delay][:2]
        short, slipped = short + len(early) - len(excused), slipped + bool(excused)
        asked += sum(entry.target.startswith("/p") for entry in entries)
    print(f"{len(expected):,} pages, {len(exported):,} exported, {asked - len(expected):,} fetched again")
    print(f"{short} overlaps or short gaps; {slipped} requests slipped as the frozen worker woke")
    checks = {
        "the export does not have every page once": exported == expected,
        "the WARC files do not have every page once": archived(storage) == expected,
        f"verify is not clean: {verified.stdout}{verified.stderr}": verified.returncode == 0,
        "a host was asked too soon": short == 0,
    }
    return [complaint for complaint, holds in checks.items() if not holds]


def run(options: argparse.Namespace, folder: Path) -> list[str]:
    hosts, delay = (30, 0.5) if options.quick else (100, Settings().delay)
    times = {"fetch_deadline": 3, "lease_seconds": 3, "visit_seconds": 1} if options.quick else {}
    storage = Path(tempfile.mkdtemp(dir=options.small_disk or folder))
    settings = {"delay": delay, "storage_dir": storage, "contact": "nobody@example.org", **times}
    lease = Settings(**times).fetch_deadline + Settings(**times).lease_seconds
    wrong, woken = [], 0.0
    with TestWeb() as web, cluster_in(folder, settings, options.seed) as cluster:
        sites = [GrowingSite(web.site(latency=0.02), -(-options.pages // hosts)) for _ in range(hosts)]
        crawler = Crawler(database_url=cluster.servers.database_url, redis_url=cluster.servers.redis_url)
        with crawler:
            crawler.enqueue([site.site.url("/p0") for site in sites])
            for kind in ("fetch", "fetch", "fetch", "process", "dispatch", "beat", "flower"):
                cluster.start(kind)
            if not wait_for(lambda: stored(crawler) > 5 * hosts):
                return ["the crawl did not start"]
            print(f"{'seconds after':<64}{'a page stored':>14}{'all hosts asked':>17}")
            for name, fault in fault_list(cluster, lease, options):
                time.sleep(cluster.chance.uniform(0, 0.5 if options.quick else 3))
                fault()
                woken = time.monotonic() if name == FROZEN else woken
                seconds = seconds_until_moving(crawler, sites)
                print(f"{name:<64}{seconds[0]:>14.1f}{seconds[1]:>17.1f}", flush=True)
                if max(seconds) > MOVING_WITHIN:
                    wrong.append(f"the crawl was not moving within {MOVING_WITHIN:.0f} s of {name}")
            for site in sites:
                site.growing = False
            if not wait_for(lambda: crawler.progress().done, 120 + 2 * delay * options.pages / hosts):
                wrong.append("the crawl did not end")
        ended = [kind for kind, process in cluster.commands if process.poll() is not None]
        wrong += [f"`{kind}` has ended" for kind in ended if "gone" not in kind]
        return wrong + judge(cluster, sites, storage, delay, woken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, default=20_000, help="at least so many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="with short leases and outages, and one round of kills")
    parser.add_argument("--only", default="", metavar="WORDS", help="just the faults with these words in their names")
    parser.add_argument("--small-disk", type=Path, help="a folder on a small file system, which is really filled")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the corpus and the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
        wrong = run(options, folder)
    print("\n".join(wrong) or "Nothing was lost, doubled or impolite.")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
