"""Longline beside tuned Scrapy on a generated web: 45 KB pages of 80 links, 50 ms latency, no delay.

Each run has a fresh web and an empty data folder, and the crawlers take turns. Figures are medians, and faults are
sums. The exit status is 1 if a run failed, or if Longline missed or repeated a page or was impolite.
"""

import argparse
import os
import platform
import statistics
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from harness import BenchmarkError, Traffic, Usage, WebPlan, measure, served

CRAWLERS = ("longline", "tuned", "stripped")  # the last two are Scrapy
BY_LOG = "pages a second, first to last request"
BY_COMMAND = "pages a second, whole command"
CPU = "CPU ms a page, all processes"


@dataclass(frozen=True)
class Run:
    traffic: Traffic
    usage: Usage

    def figures(self, kinds: list[str]) -> dict[str, float | None]:
        traffic, usage = self.traffic, self.usage
        ms_a_page = 1000 / traffic.fetched
        return {
            BY_LOG: traffic.fetched / (traffic.last_reply - traffic.first_request),
            BY_COMMAND: traffic.fetched / (usage.exited - usage.started),
            CPU: sum(usage.cpu.values()) * ms_a_page,
            **{f"  {kind}": usage.cpu[kind] * ms_a_page if kind in usage.cpu else None for kind in kinds},
            "CPU ms a page of the test web (not counted)": traffic.server_cpu * ms_a_page,
            "peak memory, MB": usage.peak_memory / 1e6,
            "seconds to the first request": traffic.first_request - usage.started,
            "seconds from the last request to exit": usage.exited - traffic.last_reply,
        }

    def faults(self) -> dict[str, int]:
        return {
            "pages missed": self.traffic.missed,
            "pages fetched again": self.traffic.repeated,
            "overlapping requests": self.traffic.overlaps,
            "hosts not first asked for robots.txt": self.traffic.hosts_unasked,
            "processes left running": self.usage.left_running,
        }


def command_for(crawler: str, folder: Path, seeds: Path, settings: list[str]) -> list[str]:
    if crawler != "longline":
        spider = Path(__file__).resolve().with_name(f"scrapy_{crawler}.py")
        return [sys.executable, str(spider), str(seeds), str(folder / "pages.gz")]
    crawl = [sys.executable, "-m", "longline", "crawl", "--data", str(folder / "data"), "--seeds", str(seeds)]
    return [*crawl, "--delay", "0", *(word for setting in settings for word in ("--set", setting))]


def run_once(crawler: str, plan: WebPlan, settings: list[str], timeout: float) -> Run:
    with tempfile.TemporaryDirectory(prefix="longline-bench-") as name, served(plan) as (urls, traffic):
        folder = Path(name).resolve()
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        seeds = folder / "seeds.txt"
        seeds.write_text("\n".join(urls) + "\n")
        usage = measure(command_for(crawler, folder, seeds, settings), folder, timeout)
        return Run(traffic(), usage)


def median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:<46}" + "".join(f"{cell:>12}" for cell in cells))


def report(runs: dict[str, list[Run]]) -> None:
    kinds = sorted({kind for own in runs.values() for run in own for kind in run.usage.cpu}, key=str.lower)
    figures = [[run.figures(kinds) for run in own] for own in runs.values()]
    medians = {label: [median([run[label] for run in own]) for own in figures] for label in figures[0][0]}
    print_row("", list(runs))
    for label, values in medians.items():
        print_row(label, ["-" if value is None else f"{value:.{0 if value >= 100 else 2}f}" for value in values])
    once = [not any(run.traffic.missed or run.traffic.repeated for run in own) for own in runs.values()]
    print_row("each page fetched exactly once", ["yes" if held else "NO" for held in once])
    for label in next(iter(runs.values()))[0].faults():
        print_row(label, [str(sum(run.faults()[label] for run in own)) for own in runs.values()])
    if "longline" in runs and len(runs) > 1:
        print("\nLongline / Scrapy")
        for label in (BY_LOG, BY_COMMAND, CPU):
            ours, *others = medians[label]
            print_row(label, ["", *(f"{ours / theirs:.2f}" if ours and theirs else "-" for theirs in others)])


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=positive, default=100, help="default: 100")
    parser.add_argument("--pages", type=positive, default=300, help="on each host; default: 300")
    parser.add_argument("--runs", type=positive, default=3, help="of each crawler; default: 3")
    parser.add_argument("--only", choices=CRAWLERS, nargs="+", help="run just these crawlers")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for Longline")
    parser.add_argument("--timeout", type=positive, default=900, help="seconds that a run may take; default: 900")
    options = parser.parse_args()

    plan = WebPlan(options.hosts, options.pages)
    runs: dict[str, list[Run]] = {crawler: [] for crawler in CRAWLERS if crawler in (options.only or CRAWLERS)}
    try:
        versions = ", ".join(f"{crawler} {version(crawler)}" for crawler in ("longline", "scrapy"))
    except PackageNotFoundError as error:
        parser.error(f"{error.name} is not installed: pip install '.[bench]'")
    print(f"{plan.hosts} hosts of {plan.pages_per_host} pages; runs of each crawler: {options.runs}")
    print(f"{versions}; Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores\n", flush=True)
    for number in range(1, options.runs + 1):
        for crawler, own in runs.items():
            try:
                own.append(run_once(crawler, plan, options.set, options.timeout))
            except BenchmarkError as error:
                print(f"{crawler}, run {number}: {error}", file=sys.stderr)
                return 1
            print(f"{crawler}, run {number}: {own[-1].figures([])[BY_LOG]:.0f} pages a second", file=sys.stderr)
    report(runs)
    return int(any(count for run in runs.get("longline", ()) for count in run.faults().values()))


if __name__ == "__main__":
    sys.exit(main())
