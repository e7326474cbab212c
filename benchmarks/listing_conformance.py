"""Score `read_listing` on the sitemaps and feeds of crawler-commons, and time it on a full sitemap.

Usage: python benchmarks/listing_conformance.py FOLDER    (the folder that holds sitemaps/ and rss/)

The files come without answers. Sitemaps are checked against a plain reading with ElementTree; the answers for the
feeds are model-labelled. Each file is also read gzipped, and XML once more with a fault that calls for the repairs.
"""

import argparse
import gzip
import re
import time
import tracemalloc
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from longline.content.feeds.entries import Entry, NotAListing
from longline.content.feeds.sitemap_or_feed import read_listing
from longline.core.http.headers import Headers

URL = "http://www.example.com/listing"
PERIODS = {"hourly": 3600, "daily": 86_400, "weekly": 604_800, "monthly": 2_592_000, "yearly": 31_536_000}
FEEDS = {
    "atom.xml": [("http://example.org/2003/12/13/atom03", "2003-12-13T18:30:02")],
    "feed.rss": [
        ("https://www.example.com/blog/post/1", "2009-09-06T16:20:00"),
        ("https://www.example.com/guid.html", ""),
        ("https://www.example.com/foo?q=a&l=en", ""),
        ("https://www.example.com/foo?q=a&l=fr", ""),
    ],
    "xmlRss_pubDate.xml": [
        (f"http://www.example.com/article_{number}", clock and f"2017-01-05T{clock}")
        for number, clock in enumerate(["12:34:51", "12:34:52", "12:34:53", "12:34:54", "13:34:55", "", ""], 1)
    ],
}


def moment(text: str) -> datetime | None:
    if not text:
        return None
    parsed = datetime.fromisoformat(text)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def expected_entries(name: str, plain: bytes) -> list[Entry]:
    if name in FEEDS:
        return [Entry(url, modified=moment(date)) for url, date in FEEDS[name]]
    if ".txt" in name:
        return [Entry(line) for line in plain.decode("utf-8-sig").split()]
    root = ElementTree.fromstring(plain)
    namespace, _, kind = root.tag.partition("}")
    entries = []
    for record in root:
        url, date, word = (
            record.findtext(f"{namespace}}}{field}", "").strip() for field in ("loc", "lastmod", "changefreq")
        )
        url = url or (record.text or "").strip()
        entries.append(Entry(url, kind == "sitemapindex", moment(date), PERIODS.get(word)))
    return entries


def forms(body: bytes, plain: bytes) -> Iterator[tuple[str, bytes]]:
    yield "as it is", body
    yield "gzipped", gzip.compress(body)
    if plain.lstrip().startswith(b"<"):
        yield "broken", re.sub(rb"(</[\w:]+>\s*</[\w:]+>)", rb"\1 & ", plain).replace(b"&amp;", b"&") + b"&"


def faults(path: Path) -> Iterator[str]:
    body = path.read_bytes()
    plain = gzip.decompress(body) if path.suffix == ".gz" else body
    expected = expected_entries(path.name, plain)
    for form, given in forms(body, plain):
        try:
            listing = read_listing(given, URL, Headers())
        except NotAListing as error:
            yield f"{form}: refused as {error}"
            continue
        if (listing.kind == "feed") != (path.name in FEEDS):
            yield f"{form}: taken for a {listing.kind}"
        if listing.entries != expected:
            yield f"{form}: the entries differ: {list(set(listing.entries) ^ set(expected))[:2]}"


def cost(job: Callable[[], object]) -> tuple[float, int]:
    """CPU seconds, and the peak of memory in a second run, as tracing slows it."""
    started = time.process_time()
    job()
    seconds = time.process_time() - started
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak


def report_costs() -> None:
    record = (
        "<url><loc>http://www.example.com/{0}</loc><lastmod>2024-02-21T13:31:28+01:00</lastmod>"
        "<changefreq>daily</changefreq><image><loc>http://www.example.com/{0}.jpg</loc><caption>{1}</caption></image>"
        "</url>\n"
    )
    records = "".join(record.format(number, "word " * 160) for number in range(50_000))
    sound, broken = (gzip.compress(f"<urlset>{fault}{records}</urlset>".encode(), 1) for fault in ("", "&"))
    base_seconds, base_peak = cost(lambda: ElementTree.fromstring(gzip.decompress(sound)))
    print(f"50,000 URLs in {len(records) / 2**20:.0f} MiB, gzipped, against ElementTree's bare tree:")
    for name, body in (("sound", sound), ("broken", broken)):
        seconds, peak = cost(partial(read_listing, body, URL, Headers()))
        print(
            f"  {name}: {seconds:.2f} s ({seconds / base_seconds:.1f}x), "
            f"{peak / 2**20:.0f} MiB ({peak / base_peak:.2f}x)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cost", action="store_true", help="also measure time and memory")
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.folder.glob("*/**/*") if path.is_file())
    if not paths:
        parser.error("the folder holds no sitemaps/ or rss/ with files")
    right = 0
    for path in paths:
        found = list(faults(path))
        right += not found
        for fault in found:
            print(f"miss: {path.name}, {fault}")
    print(f"all: {right}/{len(paths)}")
    if arguments.cost:
        report_costs()


if __name__ == "__main__":
    main()
