"""Pulls fields out of a shop's pages with Beautiful Soup, and prints a line of JSON for each product.

    python pull_fields.py https://shop.example/

The extractor works from the command line too:

    longline crawl https://shop.example/ --set extractors=pull_fields.py:product -o products.jsonl
"""

import json
import sys
from typing import Any

from longline import Crawler
from longline.plugins import Page


def product(page: Page) -> dict[str, Any] | None:
    """Reads schema.org's microdata. For another site, change the selectors."""
    item = page.soup.select_one("[itemtype$='schema.org/Product']")
    if item is None:
        return None

    def value_of(name: str) -> str | None:
        tag = item.select_one(f"[itemprop={name}]")
        return None if tag is None else str(tag.get("content") or tag.get_text(" ", strip=True))

    price = value_of("price")
    return {
        "name": value_of("name"),
        "price": float(price) if price else None,  # if this raises, the page is still stored, and `why` has the error
        "currency": value_of("priceCurrency"),
        "features": [tag.get_text(" ", strip=True) for tag in item.select("ul.features > li")],
    }


def main(urls: list[str]) -> None:
    with Crawler(extractors=[product]) as crawler:
        batch = crawler.enqueue(urls, max_age=0)  # each run reads the pages again, with the extractor as it is now
        batch.wait()
        # Variants of one URL that differ only in a price or a size may be near-duplicates.
        for document in batch.documents(duplicates=True):
            if document.fields:
                print(json.dumps({"url": document.url, **document.fields}))


if __name__ == "__main__":  # the workers load this file too, for `product`
    main(sys.argv[1:] or sys.exit(__doc__))
