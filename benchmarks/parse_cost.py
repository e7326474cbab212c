"""What parsing costs, by both parsers: outsized pages, each in a process of its own, then an ordinary page.

Usage: python benchmarks/parse_cost.py
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

from longline.content.html.fallback import parse_with_soup
from longline.content.html.page import ParsedPage, ParseOptions, parse_page
from longline.content.text.content import Content
from longline.core.http.headers import Headers

Parser = Callable[[bytes, str, Headers, ParseOptions], ParsedPage]

HEADERS = Headers([("Content-Type", "text/html; charset=utf-8")])
OUTSIZED: dict[str, Callable[[], bytes]] = {
    "100,000 nested tags": lambda: b"<div>" * 100_000 + b"x" + b"</div>" * 100_000,
    "a million links": lambda: numbered(b"<a href=/%d>x</a>", 1_000_000),
    "10 MB of <b>x": lambda: b"<b>x" * 2_500_000,
    "10 MB of words": lambda: b"<p>" + b"word " * 2_000_000,
    "a million attributes": lambda: b"<a " + numbered(b"a%d ", 1_000_000) + b">",
    "unclosed formatting": lambda: b"<p>" + numbered(b"<b id=%d>", 99) + b"<p>x" * 200_000,
}


def numbered(pattern: bytes, count: int) -> bytes:
    page = bytearray()  # a list of the pieces would take more memory than the parser does
    for number in range(count):
        page += pattern % number
    return bytes(page)


def ordinary_page(number: int) -> bytes:
    """45 KB and 80 links: 30 in a menu that every page has, and 50 that no other has, 10 of them with a query."""
    menu = "".join(f'<li><a class="item" href="/section/{item}/">Section {item}</a></li>' for item in range(30))
    hrefs = [f"/2024/story-{number}-{item}.html" + ("?page=2&amp;lang=en" if item < 10 else "") for item in range(50)]
    sentence = "The café by the harbour serves <em>green tea</em> from morning until the last of the boats is in. "
    text = "".join(f'<div class="row"><p>{sentence * 8}<a href="{href}">More</a></p></div>' for href in hrefs)
    return f"<!doctype html><title>Page {number}</title><nav><ul>{menu}</ul></nav><main>{text}</main>".encode()


def milliseconds_a_page(parser: Parser, numbers: range) -> float:
    """CPU time in the quickest batch of five, which other work on the machine disturbed least."""
    pages = [(ordinary_page(number), f"https://example.com/page/{number}") for number in numbers]
    batches = []
    for start in range(0, len(pages), 5):
        started = time.process_time()
        for body, url in pages[start : start + 5]:
            parser(body, url, HEADERS, ParseOptions())
        batches.append((time.process_time() - started) / 5 * 1000)
    return min(batches)


def outsized_cost(parser: Parser, name: str) -> str:
    body = OUTSIZED[name]()
    started = time.process_time()
    page = parser(body, "https://example.com/", HEADERS, ParseOptions())
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{name}, {parser.__name__}: {seconds:.1f} s, {peak:.0f} MB; {'; '.join(page.notes)}"


def main() -> None:
    # These come first, as a new process starts with its parent's peak memory on record.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in OUTSIZED:
            for parser in (parse_page, parse_with_soup):
                print(pool.submit(outsized_cost, parser, name).result(), flush=True)
    nothing = Content(None, None, None, None, "", "", False)
    with patch("longline.content.html.page.extract_content", lambda *_: nothing):
        print(f"parse_page without the main text: {milliseconds_a_page(parse_page, range(2000)):.2f} ms")
    fast = milliseconds_a_page(parse_page, range(2000, 2500))
    soup = milliseconds_a_page(parse_with_soup, range(2500, 2550))
    print(f"parse_page: {fast:.2f} ms; parse_with_soup: {soup:.1f} ms, {soup / fast:.0f} times as long")


if __name__ == "__main__":
    main()
