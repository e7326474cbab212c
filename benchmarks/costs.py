"""Says where a page's cost goes, in one standard crawl: the process workers' CPU by stage, and the database by table.

py-spy takes the samples, which needs root on macOS.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from harness import BenchmarkError, measure
from throughput import CASES, OURS, command_for, positive
from webs import served

from longline import Crawler
from longline.core.units import share

# A stack counts for the first that it matches.
_STAGES = {
    "parse: main text and metadata": r"extract_content \(",
    "parse: charset and tree": r"read_source \(|html/tree\.py",
    "parse: links": r"parse_page \(",
    "parse: fingerprints": r"fingerprints/(minhash|hashes)\.py",
    "parse: WARC records": r"warc/record_format\.py",
    "parse: evidence of traps": r"traps/(phrases|echoes)\.py",
    "parse: the rest": r"_parse \(",
    "dedup": r"_dedup \(",
    "store": r"_store \(",
    "Celery and start-up": r"",
}
_TABLES = """
    SELECT relname, pg_total_relation_size(relid), pg_indexes_size(relid) FROM pg_stat_user_tables ORDER BY 2 DESC
"""
_TABLES_SHOWN = 12


def samples_by_stage(profile: Path) -> Counter[str]:
    samples: Counter[str] = Counter()
    for line in profile.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        if "prefork" in stack or "billiard" in stack:
            samples[next(stage for stage, marks in _STAGES.items() if re.search(marks, stack))] += int(count)
    return samples


def print_tables(data: Path, pages: int) -> None:
    with Crawler(data) as crawler, crawler._open().engine.connect() as connection:
        tables = connection.exec_driver_sql(_TABLES).all()
    print(f"\n{'bytes a page':<32}{'in all':>8}{'indexes':>8}")
    for name, size, indexes in tables[:_TABLES_SHOWN]:
        print(f"{name:<32}{size // pages:>8}{indexes // pages:>8}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="crawl the real pages in this folder's article-extraction/")
    parser.add_argument("--pages", type=positive, default=300, help="on each host; default: 300")
    options = parser.parse_args()
    plan = replace(CASES["standard"][0], pages_per_host=options.pages, real_pages=options.data)
    with tempfile.TemporaryDirectory(prefix="longline-bench-") as name, served(plan) as (web, traffic):
        folder = Path(name).resolve()
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        profile = folder / "profile.txt"
        spy = [str(Path(sys.executable).with_name("py-spy")), "record", "--subprocesses", "--nonblocking"]
        spy += ["--rate", "50", "--format", "raw", "--output", str(profile), "--"]
        try:
            measure([*spy, *command_for(OURS, plan, web, folder)], folder, timeout=3600)
        except BenchmarkError as error:
            print(error, file=sys.stderr)
            return 1
        seen, samples = traffic(), samples_by_stage(profile)
        print(f"{seen.fetched:,} pages, {samples.total():,} samples of the process workers")
        for stage in _STAGES:
            print(f"{stage:<32}{share(samples[stage], samples.total()):>8}")
        print_tables(folder / "data", seen.fetched)
    return int(seen.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
