"""Says what a page takes in PostgreSQL, by table, index and column: as the crawl left it, and after VACUUM FULL.

It crawls the standard web of throughput.py, or real pages. Then it says what a changed version of each page adds, on
the standard web, and what a waiting URL adds. What an empty corpus takes is not counted.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from harness import BenchmarkError, measure
from real_pages import populate_with_real_pages
from sqlalchemy import Connection
from throughput import CASES, LONGLINE, positive

from longline import Crawler
from longline.testweb import Reply, Request, Site, TestWeb
from longline.testweb.generated import page_target, populate
from longline.testweb.site import NOT_FOUND

_PLAN = CASES["standard"][0]
_PAGE_BYTES = 45_000
_WAITING = 20_000
_SHOWN = 5  # bytes a page
_RANDOM_KEYS = ("bands_pkey", "bodies_pkey", "versions_body")
_SIZES = """
    SELECT relname, CASE relkind WHEN 'r' THEN pg_table_size(oid) ELSE pg_relation_size(oid) END
    FROM pg_class WHERE relnamespace = 'longline'::regnamespace AND relkind IN ('r', 'i')
"""
_ENTRIES = "SELECT relname, reltuples FROM pg_class WHERE relnamespace = 'longline'::regnamespace AND relkind = 'i'"
_COLUMNS = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'longline'"
_PAGES = "SELECT count(*) FROM pages WHERE state IN ('stored', 'duplicate')"
_DEADLOCKS = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"


@contextmanager
def database(data: Path) -> Iterator[Connection]:
    with Crawler(data) as crawler, crawler._open(create=True).engine.connect() as connection:
        yield connection.execution_options(isolation_level="AUTOCOMMIT")


def counted(connection: Connection, query: str) -> Counter[str]:
    return Counter(dict(connection.exec_driver_sql(query).all()))


def packed_sizes(connection: Connection) -> Counter[str]:
    connection.exec_driver_sql("VACUUM FULL ANALYZE")
    return counted(connection, _SIZES)


def column_sizes(connection: Connection) -> Counter[str]:
    sums = (
        f"SELECT '{table}.{column}', coalesce(sum(pg_column_size({column})), 0) FROM {table}"
        for table, column in connection.exec_driver_sql(_COLUMNS).all()
    )
    return counted(connection, " UNION ALL ".join(sums))


def print_sizes(title: str, count: int, **columns: Counter[str]) -> None:
    print(f"\n{title:<36}" + "".join(f"{name:>10}" for name in columns))
    for name in sorted(set[str]().union(*columns.values())):
        if max(sizes[name] for sizes in columns.values()) >= _SHOWN * count:
            print(f"{name:<36}" + "".join(f"{sizes[name] / count:>10.0f}" for sizes in columns.values()))
    print(f"{'in all':<36}" + "".join(f"{sizes.total() / count:>10.0f}" for sizes in columns.values()), flush=True)


def report_crawl(data: Path, empty: Counter[str]) -> tuple[int, Counter[str]]:
    with database(data) as connection:
        pages: int = connection.exec_driver_sql(_PAGES).scalar_one()
        print(f"{pages:,} pages, {connection.exec_driver_sql(_DEADLOCKS).scalar_one()} deadlocks")
        running, packed = counted(connection, _SIZES), packed_sizes(connection)
        print_sizes("bytes a page", pages, running=running - empty, packed=packed - empty)
        print_sizes("bytes a page, by column", pages, values=column_sizes(connection))
        entries = +counted(connection, _ENTRIES)
    random_bytes, random_entries = (sum(of[name] for name in _RANDOM_KEYS) / pages for of in (running, entries))
    print(f"\nindex entries a page: {entries.total() / pages:.1f}")
    print(f"of those, with random keys: {random_entries:.1f}, in {random_bytes:.0f} bytes")
    return pages, packed


def report_growth(title: str, data: Path, before: Counter[str], count: int) -> Counter[str]:
    with database(data) as connection:
        running, packed = counted(connection, _SIZES), packed_sizes(connection)
    print_sizes(title, count, running=running - before, packed=packed - before)
    return packed


def file_in(folder: Path, request: Request) -> Reply:
    path = (folder / unquote(request.target.partition("?")[0]).lstrip("/")).resolve()
    path = path / "index.html" if path.is_dir() else path
    if not (path.is_relative_to(folder) and path.suffix == ".html" and path.is_file()):
        return NOT_FOUND
    return Reply(path.read_bytes(), headers=[("Content-Type", "text/html")])


def sites_for(web: TestWeb, options: argparse.Namespace) -> list[Site]:
    addresses = [f"127.2.{number // 250}.{number % 250 + 1}" for number in range(options.hosts)]
    sites = [web.site(one, address=one, latency=_PLAN.latency) for one in addresses[: 1 if options.folder else None]]
    if options.folder:
        sites[0].fallback(partial(file_in, options.folder.resolve()))
    elif options.data:
        populate_with_real_pages(sites, options.pages, options.data)
    else:
        populate(sites, options.pages, _PAGE_BYTES, _PLAN.links)
    return sites


def run(options: argparse.Namespace, folder: Path, web: TestWeb) -> None:
    data, sites = folder / "data", sites_for(web, options)
    (seeds := folder / "seeds.txt").write_text("".join(f"{site.url()}\n" for site in sites))
    crawl = [*LONGLINE, "crawl", "--data", str(data), "--seeds", str(seeds), "--scope=host", "--delay=0"]
    with database(data) as connection:
        empty = counted(connection, _SIZES)
    measure(crawl, folder, timeout=3600)
    pages, sizes = report_crawl(data, empty)
    if options.only_pages:
        return
    if not (options.folder or options.data):
        populate(sites, options.pages, _PAGE_BYTES, _PLAN.links, first=len(sites))
        measure([*crawl, "--max-age=1s"], folder, timeout=3600)
        sizes = report_growth("bytes that a changed version adds", data, sizes, pages)
    urls = [sites[number % len(sites)].url(page_target(1_000_000 + number)) for number in range(_WAITING)]
    (seeds := folder / "waiting.txt").write_text("\n".join(urls))
    measure([*LONGLINE, "seed", "--data", str(data), "--seeds", str(seeds)], folder, timeout=3600)
    report_growth("bytes that a waiting seed adds", data, sizes, _WAITING)  # one that a link gave is not in `seeds`


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    real = parser.add_mutually_exclusive_group()
    real.add_argument("--data", type=Path, help="crawl the real pages in this folder's article-extraction/")
    real.add_argument("--folder", type=Path, help="crawl the HTML files in this folder, from its index.html")
    parser.add_argument("--hosts", type=positive, default=_PLAN.hosts)
    parser.add_argument("--pages", type=positive, default=_PLAN.pages_per_host, help="on each host")
    parser.add_argument("--only-pages", action="store_true", help="leave out changed versions and waiting URLs")
    options = parser.parse_args()
    if options.folder and not (options.folder / "index.html").is_file():
        parser.error("--folder must hold an index.html")
    if options.data and not (options.data / "article-extraction" / "html").is_dir():
        parser.error("--data must name the folder that holds article-extraction/")
    with tempfile.TemporaryDirectory(prefix="longline-bench-") as name, TestWeb() as web:
        folder = Path(name).resolve()
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        try:
            run(options, folder, web)
        except BenchmarkError as error:
            print(error, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
