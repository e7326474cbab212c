"""What calling a plug-in costs, against parsing the same generated pages without one. It uses no network.

python benchmarks/plugins.py [--pages N]
"""

import argparse
import time
from datetime import UTC, datetime

from longline.core.fetch_results import Capture, Downloaded
from longline.core.parse_results import PageResult
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.core.visit import VisitUrl
from longline.pipeline.parse.page_parser import parse_pages
from longline.plugins import Link, Page
from longline.plugins.runner import runner
from longline.testweb import html
from longline.testweb.generated import article

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
_LINKS_A_PAGE = 80
_ROUNDS = 5


def words(page: Page) -> dict[str, int]:
    return {"words": page.text.count(" ")}


def anchors(page: Page) -> dict[str, int]:
    return {"anchors": len(page.soup.find_all("a"))}


def keep(link: Link) -> None:
    return None


def _fetched(number: int) -> Downloaded:
    url, links = f"http://site.test/{number}", [f"/{number + step}" for step in range(_LINKS_A_PAGE)]
    body = html(f"Page {number}", article(str(number), 2000), links).body
    assert isinstance(body, bytes)
    capture = Capture(_HEAD, body, "127.0.0.1", datetime.now(UTC), 0, None, ())
    return Downloaded(200, capture, target=VisitUrl(url_id(url), url, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200)
    pages = [_fetched(number) for number in range(parser.parse_args().pages)]
    links = [{"url": page.target.url} for page in pages]

    def parse(*extractors: str) -> None:
        settings = Settings(extractors=tuple(f"{__file__}:{name}" for name in extractors))
        parsed = parse_pages(pages, settings, None, lambda: None)
        read = [page.extracted for page in parsed if isinstance(page, PageResult) and page.extracted]
        assert [bool(one.fields) for one in read] == [bool(extractors)] * len(pages)

    ways = {
        "parsing a page": parse,
        "with an extractor that reads its text": lambda: parse("words"),
        "with an extractor that uses its soup": lambda: parse("anchors"),
        "filtering a URL": lambda: runner().call("filter", f"{__file__}:keep", links, Settings(), lambda: None),
    }
    best = dict.fromkeys(ways, float("inf"))
    for _ in range(_ROUNDS):
        for name, way in ways.items():
            began = time.perf_counter()
            way()
            best[name] = min(best[name], (time.perf_counter() - began) / len(pages))
    for name, seconds in best.items():
        print(f"{name:40} {seconds * 1000:7.3f} ms  {seconds / best['parsing a page']:6.2f}×")


if __name__ == "__main__":
    main()
