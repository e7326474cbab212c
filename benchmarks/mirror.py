"""What a 1,000-page mirror with 20 pages of its own costs, once the original is crawled."""

import sys
import tempfile
from pathlib import Path

from longline import Crawler
from longline.testweb import TestWeb, html
from longline.testweb.generated import article

PAGES, OWN_PAGES, LINKS = 1000, 20, 10


def main() -> int:
    targets = ["/", *(f"/page/{number}" for number in range(1, PAGES))]
    own = [f"/local/{number}" for number in range(OWN_PAGES)]
    with tempfile.TemporaryDirectory() as folder, TestWeb() as web, Crawler(Path(folder, "data"), delay=0) as crawler:
        original, mirror = web.site(), web.site()
        for number, target in enumerate(targets):
            title, text = f"Page {number}", article(target, 300)
            links = targets[number * LINKS + 1 : (number + 1) * LINKS + 1]
            original.route(target, html(title, text, links))
            banner = "\n\nThis copy is kindly hosted by a friend of the site."
            mirror.route(target, html(title, text + banner, links + (own if target == "/" else [])))
        for target in own:
            mirror.route(target, html(target, article(target, 300)))
        crawler.enqueue(original.url()).wait(600)
        crawler.enqueue(mirror.url()).wait(600)
        kept = sum(crawler.why(mirror.url(target)).state == "stored" for target in own)
        print(f"requests to the original: {len(original.log):,}")
        print(f"requests to the mirror:   {len(mirror.log):,}")
        print(f"its own pages kept:       {kept} of {OWN_PAGES}")
        return int(kept < OWN_PAGES)


if __name__ == "__main__":
    sys.exit(main())
