"""Measure which pages are near copies, and so fold between sites, through a model of the crawler's band index.

DATA holds article-extraction/ and multilingual-extraction/. FOLDER holds distinct HTML pages, such as a manual's.
"""

import argparse
import random
import re
import time
from collections.abc import Callable, Iterable
from html import escape
from itertools import count
from pathlib import Path

import turbohtml
from labelled_pages import articles, multilingual

from longline.content.fingerprints.band_groups import spare_bands
from longline.content.fingerprints.minhash import DEFAULT_THRESHOLD, Fingerprint, fingerprint, group_keys, match
from longline.content.text.content import Content, extract_content
from longline.core.parse_results import Signature
from longline.testweb.generated import _GeneratedPages

Words = Callable[[int], list[str]]
WORD = re.compile(r"[\u3040-\u9fff]{1,2}|\w+")


class Index:
    """Each band belongs to the first page that claimed it, and a page that folds claims none."""

    def __init__(self) -> None:
        self.owners: dict[int, bytes] = {}
        self.headings: set[int | None] = set()

    def folds(self, page: Fingerprint | None) -> bool:
        if page is None:
            return False
        owners = {self.owners[band] for band in page.bands if band in self.owners}
        return any(match(page.sketch, owner, DEFAULT_THRESHOLD) for owner in owners)

    def add(self, page: Fingerprint | None) -> bool:
        folded = self.folds(page)
        if page and not folded:
            heading, _ = group_keys(page.sketch)
            spare = spare_bands(Signature("", b"", [0, *page.bands], page.sketch, None)) * (heading in self.headings)
            self.headings.add(heading)
            for band in set(page.bands).difference(spare):
                self.owners.setdefault(band, page.sketch)
        return folded


def read(html: str) -> Content:
    return extract_content(turbohtml.parse(html, positions=False), "http://site.test/")


def plain(text: str, title: str | None = "One title") -> Fingerprint | None:
    paragraphs = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in text.split("\n\n"))
    return fingerprint(read(f"<title>{escape(title or '')}</title><main>{paragraphs}</main>"))


def report(label: str, outcomes: Iterable[bool]) -> None:
    folded = list(outcomes)
    print(f"{label:72}{sum(folded):6} of {len(folded):6} fold ({sum(folded) / len(folded):.1%})")


def copy_of(html: str, rng: random.Random) -> str:
    """The page with every 50th word of its body changed, its <nav> menus replaced, and a new advert and date."""
    document = turbohtml.parse(html)
    document.remove("script, style")
    for menu in document.select("nav"):
        if menu.select_one("h1, article, main") is None:
            menu.set_inner_html("".join(f'<a href="/">Topic {rng.randrange(999)}</a> ' for _ in range(20)))
    body = document.select_one("body") or document
    turns = count(rng.randrange(50))  # evenly spread changes spoil the most runs of words
    for node in list(body.descendants):
        if isinstance(node, turbohtml.Text):
            node.data = WORD.sub(lambda word: word[0] if next(turns) % 50 else f"x{rng.randrange(9999)}", node.data)
    if paragraphs := body.select("p"):
        longest = max(paragraphs, key=lambda paragraph: len(paragraph.text))
        longest.insert_adjacent_html("afterend", f"<p>Save {rng.randrange(90)}% on garden chairs, this week only.</p>")
        longest.insert_adjacent_html("beforebegin", f"<p>{rng.randrange(1, 29)} March 2024</p>")
    return document.html


def real_pages(label: str, pages: list[str], rng: random.Random) -> None:
    contents = [read(page) for page in pages]
    prints = [fingerprint(content) for content in contents]
    index = Index()
    report(f"{label}: the pages themselves ({prints.count(None)} have no fingerprint)", map(index.add, prints))
    # The advert and the date are 11 words, which is over a tenth of a shorter page.
    copies = [
        (len(WORD.findall(content.text)) >= 100, index.folds(fingerprint(read(copy_of(page, rng)))))
        for page, content in zip(pages, contents, strict=True)
        for _ in range(5)
    ]
    report(f"{label}: copies", (folded for _, folded in copies))
    report("  of pages with 100 words or more", (folded for long, folded in copies if long))
    texts = [content.text.split() for content in contents]
    outcomes = []
    for words in texts:
        keep = len(words) * 2 // 3
        other = [word for text in rng.sample(texts, 30) if text is not words for word in text]
        for rest in ([], other[: len(words) - keep]):
            index = Index()
            index.add(plain(" ".join(words)))
            outcomes.append(index.folds(plain(" ".join(words[:keep] + rest))))
    report(f"{label}: two thirds of the text, under the same title", outcomes)


def vocabulary(first: int, last: int, lengths: tuple[int, int], space: str, rng: random.Random) -> Words:
    """Made-up words from a range of characters, drawn by Zipf's law."""
    words = ["".join(chr(rng.randint(first, last)) for _ in range(rng.randint(*lengths))) + space for _ in range(5000)]
    drawn = rng.choices(words, [1 / rank for rank in range(1, 5001)], k=300_000)
    return lambda number: rng.choices(drawn, k=number)


def edited(words: list[str], share: float, draw: Words, rng: random.Random) -> list[str]:
    words = words.copy()
    for at in rng.sample(range(len(words)), round(len(words) * share)):
        words[at] = draw(1)[0]
    return words


def made_up_pages(label: str, draw: Words, rng: random.Random) -> None:
    changes: dict[str, Callable[[list[str]], list[str]]] = {
        "2% of words changed": lambda words: edited(words, 0.02, draw, rng),
        "5% of words changed": lambda words: edited(words, 0.05, draw, rng),
        "10% of words changed": lambda words: edited(words, 0.1, draw, rng),
        "a tenth replaced": lambda words: words[:540] + draw(60),
        "a tenth replaced and 2% changed": lambda words: edited(words[:540], 0.02, draw, rng) + draw(60),
        "a third replaced": lambda words: words[:400] + draw(200),
        "a third cut off": lambda words: words[:400],
    }
    index = Index()
    originals = [draw(600) for _ in range(500)]
    for words in originals:
        index.add(plain("".join(words)))
    for name, change in changes.items():
        report(f"{label}: {name}", (index.folds(plain("".join(change(words)))) for words in originals))


def template_pages(number: int, draw: Words, rng: random.Random) -> None:
    template = draw(400)
    index = Index()
    pages = [template + draw(200) for _ in range(number)]
    label = "one title, and a template that is two thirds of the main text"
    report(label, (index.add(plain("".join(words))) for words in pages))
    copies = (edited(words, 0.02, draw, rng) for words in rng.sample(pages, 1000))
    report("  their copies, 2% of words changed", (index.folds(plain("".join(words))) for words in copies))


def speed() -> None:
    site = _GeneratedPages(["http://site.test"], 0, 1000, 45_000, 80)
    seconds = [0.0, 0.0, 0.0]
    for number in range(1000):
        html = site._render(0, number)
        started = time.process_time()
        document = turbohtml.parse(html, positions=False)
        parsed = time.process_time()
        content = extract_content(document, "http://site.test/")
        extracted = time.process_time()
        fingerprint(content)
        for step, spent in enumerate((parsed - started, extracted - parsed, time.process_time() - extracted)):
            seconds[step] += spent
    print("CPU ms for a 45 KB page with 80 links: parse {:.2f}, extract {:.2f}, fingerprint {:.2f}".format(*seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--template-pages", type=int, default=20_000)
    parser.add_argument("--manual", type=Path)
    options = parser.parse_args()
    rng = random.Random(1)
    real_pages("articles", [sample.html for sample in articles(options.data)], rng)
    real_pages("multilingual", [sample.html for sample in multilingual(options.data)], rng)
    if options.manual:
        pages = (read(path.read_text("utf-8", "replace")) for path in sorted(options.manual.rglob("*.html")))
        report("manual: the pages themselves", map(Index().add, map(fingerprint, pages)))
    latin = vocabulary(ord("a"), ord("z"), (2, 9), " ", rng)
    made_up_pages("Latin", latin, rng)
    made_up_pages("Chinese", vocabulary(0x4E00, 0x5A00, (1, 3), "", rng), rng)
    made_up_pages("Thai", vocabulary(0xE01, 0xE2E, (2, 7), "", rng), rng)
    template_pages(max(options.template_pages, 1000), latin, rng)
    speed()


if __name__ == "__main__":
    main()
