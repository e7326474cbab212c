"""Times Longline, beside other crawlers where they can do the job.

Pages have 45 KB and 80 links, and take 50 ms, unless said.

  standard  100 hosts of 300 pages, no delay
  real      the same with real pages; needs --data
  tls       the same as standard, over TLS
  polite    1,000 hosts of 30 pages at a gap of 1 s; and with 5% of the hosts hanging
  recrawl   the standard web a second time, when every page answers 304
  tiny      10,000 hosts of 3 pages
  deep      200 pages without latency, each found only on the one before
  large     as standard, on an empty database and on one with 10 million queued URLs and a million documents
  long      100 hosts of 3,000 pages
  caches    as standard but by host name, with and without the DNS cache and the Bloom filter

Each run has a fresh web and data folder, and the contenders take turns. Figures are medians, and faults are sums. The
exit status is 1 if a run failed, or if Longline missed or repeated a page or was impolite.
"""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from big_corpus import BATCH, big_corpus
from harness import BenchmarkError, Usage, measure
from webs import Traffic, Web, WebPlan, served

from longline import Crawler

BY_LOG = "pages a second, first to last request"
BY_COMMAND = "pages a second, whole command"
CPU = "CPU ms a page, all processes"
LONGLINE = [sys.executable, "-m", "longline"]


@dataclass(frozen=True)
class Contender:
    name: str
    spider: str | None = None
    settings: tuple[str, ...] = ()
    hanging: bool = False
    big_corpus: bool = False
    again: bool = False  # only a second crawl is measured


OURS = Contender("longline")
TUNED, STRIPPED = Contender("tuned", "scrapy_tuned"), Contender("stripped", "scrapy_stripped")
CRAWLEE = Contender("crawlee", "crawlee_tuned")
_NO_CACHE, _BLOOM = "dns_cache_size=0", "seen_filter=bloom"
_CACHES = {"neither": (_NO_CACHE,), "dns": (), "bloom": (_NO_CACHE, _BLOOM), "both": (_BLOOM,)}
CASES = {
    "standard": (WebPlan(100, 300), [OURS, TUNED, STRIPPED, CRAWLEE]),
    "real": (WebPlan(100, 300), [OURS, TUNED, CRAWLEE]),
    "tls": (WebPlan(100, 300, tls=True), [OURS, TUNED]),
    "polite": (WebPlan(1000, 30, delay=1), [OURS, Contender("hanging", hanging=True), TUNED]),
    "recrawl": (WebPlan(100, 300, tagged=True), [Contender("recrawl", again=True), OURS]),
    "tiny": (WebPlan(10_000, 3), [OURS, TUNED, STRIPPED]),
    "deep": (WebPlan(1, 200, links=1, latency=0), [OURS, TUNED]),
    "large": (WebPlan(100, 300), [Contender("large", big_corpus=True), Contender("empty")]),
    "long": (WebPlan(100, 3000), [OURS]),
    "caches": (WebPlan(100, 300, named=True), [Contender(name, None, flags) for name, flags in _CACHES.items()]),
}


@dataclass(frozen=True)
class Run:
    traffic: Traffic
    usage: Usage
    own: dict[str, float]  # figures that only Longline has

    def figures(self, kinds: list[str]) -> dict[str, float | None]:
        traffic, usage, tenths = self.traffic, self.usage, self.traffic.tenths
        ms_a_page, seconds = 1000 / traffic.fetched, traffic.last_reply - traffic.first_request
        return {
            BY_LOG: traffic.fetched / seconds,
            "  from 10% to 50% of the pages": 0.4 * traffic.fetched / (tenths[5] - tenths[1]),
            "  from 50% to 90%": 0.4 * traffic.fetched / (tenths[9] - tenths[5]),
            BY_COMMAND: traffic.fetched / (usage.exited - usage.started),
            "ms a page, first to last request": seconds * ms_a_page,
            CPU: sum(usage.cpu.values()) * ms_a_page,
            **{f"  {kind}": usage.cpu[kind] * ms_a_page if kind in usage.cpu else None for kind in kinds},
            "CPU ms a page of the test web (not counted)": traffic.server_cpu * ms_a_page,
            "peak memory, MB": self._megabytes(usage.started, usage.exited),
            "  from 10% to 50% of the pages ": self._megabytes(tenths[1], tenths[5]),
            "  from 50% to 90% ": self._megabytes(tenths[5], tenths[9]),
            "answers with 304, %": 100 * traffic.unchanged / traffic.fetched,
            "DNS queries": traffic.lookups,
            "seconds to the first request": traffic.first_request - usage.started,
            "seconds from the last request to exit": usage.exited - traffic.last_reply,
            **self.own,
        }

    def faults(self) -> dict[str, int]:
        return {
            "pages missed": self.traffic.missed,
            "pages fetched again": self.traffic.repeated,
            "overlaps and short gaps": self.traffic.too_soon,
            "hosts not first asked for robots.txt": self.traffic.hosts_unasked,
            "processes left running": self.usage.left_running,
        }

    def _megabytes(self, start: float, end: float) -> float | None:
        return max((size / 1e6 for moment, size in self.usage.memory if start <= moment <= end), default=None)


def command_for(contender: Contender, plan: WebPlan, web: Web, folder: Path) -> list[str]:
    (seeds := folder / "seeds.txt").write_text("\n".join(web.seeds) + "\n")
    (folder / "ca.pem").write_bytes(web.authority)
    if contender.spider:
        spider = Path(__file__).resolve().with_name(f"{contender.spider}.py")
        return [sys.executable, str(spider), str(seeds), str(folder / "pages.gz"), str(plan.delay)]
    settings = [f"dns_servers={web.nameserver}", f"ca_file={folder / 'ca.pem'}", *contender.settings]
    crawl = [*LONGLINE, "crawl", "--data", str(folder / "data"), "--seeds", str(seeds), "--name", BATCH]
    return [*crawl, "--delay", str(plan.delay), *(f"--set={setting}" for setting in settings)]


def corpus_figures(data: Path, pages: int) -> dict[str, float]:
    with Crawler(data) as crawler:  # which keeps the servers running
        documents = crawler.batch(BATCH).progress().stored
        began = time.monotonic()
        subprocess.run([*LONGLINE, "status", "--data", str(data)], check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - began
        with crawler._open().engine.connect() as connection:
            database = connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one()
    return {
        "documents, % of the pages": 100 * documents / pages,
        "seconds for `status`": seconds,
        "KB a page in PostgreSQL": database / pages / 1000,
        "KB a page in WARC files": sum(path.stat().st_size for path in data.glob("warc/*")) / pages / 1000,
    }


def run_once(contender: Contender, plan: WebPlan, big: Path, timeout: float) -> Run:
    if contender.hanging:
        plan = replace(plan, hosts=plan.hosts - plan.hosts // 20, hanging=plan.hosts // 20)
    with tempfile.TemporaryDirectory(prefix="longline-bench-") as name, served(plan) as (web, traffic):
        folder = Path(name).resolve()
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        if contender.big_corpus:
            shutil.copytree(big_corpus(big), folder / "data")
            os.sync()
        command = command_for(contender, plan, web, folder)
        usage = measure(command, folder, timeout)
        if contender.again:
            measure([*LONGLINE, "recrawl", "--all", "--data", str(folder / "data")], folder, timeout)
            web.clear_logs()
            usage = measure(command, folder, timeout)
        seen = traffic()
        return Run(seen, usage, {} if contender.spider else corpus_figures(folder / "data", seen.fetched))


def median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:<46}" + "".join(f"{cell:>12}" for cell in cells))


def report(runs: dict[Contender, list[Run]]) -> None:
    kinds = sorted({kind for own in runs.values() for run in own for kind in run.usage.cpu}, key=str.lower)
    figures = [[run.figures(kinds) for run in own] for own in runs.values()]
    medians = {label: [median([run.get(label) for run in own]) for own in figures] for label in figures[0][0]}
    print_row("", [contender.name for contender in runs])
    for label, values in medians.items():
        print_row(label, ["-" if value is None else f"{value:.{0 if value >= 100 else 2}f}" for value in values])
    for label in next(iter(runs.values()))[0].faults():
        print_row(label, [str(sum(run.faults()[label] for run in own)) for own in runs.values()])
    if len(runs) > 1:
        print(f"\n{next(iter(runs)).name}, divided by each other")
        for label in (BY_LOG, BY_COMMAND, CPU):
            first, *others = medians[label]
            print_row(label, ["", *(f"{first / other:.2f}" if first and other else "-" for other in others)])


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=CASES, nargs="?", default="standard")
    parser.add_argument("--data", type=Path, help="the folder that holds article-extraction/")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the large database for the next time")
    parser.add_argument("--hosts", type=positive)
    parser.add_argument("--pages", type=positive, help="on each host")
    parser.add_argument("--runs", type=positive, default=3, help="of each contender; default: 3")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="run just these contenders")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for Longline")
    parser.add_argument("--timeout", type=positive, default=3600, help="seconds that a run may take; default: 3600")
    return parser


def main() -> int:
    parser = arguments()
    options = parser.parse_args()
    plan, contenders = CASES[options.case]
    plan = replace(plan, hosts=options.hosts or plan.hosts, pages_per_host=options.pages or plan.pages_per_host)
    if options.case == "real":
        if not (options.data and (options.data / "article-extraction" / "html").is_dir()):
            parser.error("--data must name the folder that holds article-extraction/")
        plan = replace(plan, real_pages=options.data)
    if set(options.only or ()) - (names := {contender.name for contender in contenders}):
        parser.error(f"this case has {', '.join(sorted(names))}")
    chosen = [contender for contender in contenders if contender.name in (options.only or names)]
    runs: dict[Contender, list[Run]] = {replace(c, settings=(*c.settings, *options.set)): [] for c in chosen}
    try:
        versions = ", ".join(f"{crawler} {version(crawler)}" for crawler in ("longline", "scrapy", "crawlee"))
    except PackageNotFoundError as error:
        parser.error(f"{error.name} is not installed: pip install '.[bench]'")
    print(f"{options.case}: {plan.hosts} hosts of {plan.pages_per_host} pages; runs of each: {options.runs}")
    print(f"{versions}; Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="longline-big-") as big:
        for number in range(1, options.runs + 1):
            for contender, own in runs.items():
                try:
                    own.append(run_once(contender, plan, options.keep or Path(big), options.timeout))
                except BenchmarkError as error:
                    print(f"{contender.name}, run {number}: {error}", file=sys.stderr)
                    return 1
                rate = own[-1].figures([])[BY_LOG]
                print(f"{contender.name}, run {number}: {rate:.0f} pages a second", file=sys.stderr)
    report(runs)
    ours = (run for contender, own in runs.items() if not contender.spider for run in own)
    return int(any(count for run in ours for count in run.faults().values()))


if __name__ == "__main__":
    sys.exit(main())
