"""Score and time main-text extraction, against trafilatura in the same run.

    python benchmarks/extraction.py DATA [--manuals MANUALS]

DATA holds article-extraction/, multilingual-extraction/ and page-types/. MANUALS is as for train_extraction.py.
The shipped model was trained on the articles and the page types: that script gives their scores on unseen domains.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import labelled_pages
import turbohtml
from labelled_pages import MANUALS, Results, Sample, article_f1, manual_losses, snippet_f1, weighted_f1

from longline.content.text.content import EXTRACTORS, Content, extract_content


def read(page: Sample, extractor: str = "fast") -> Content:
    return extract_content(turbohtml.parse(page.html, positions=False), page.url, extractor)


def contenders() -> dict[str, Callable[[Sample], str]]:
    import trafilatura

    def ours(extractor: str) -> Callable[[Sample], str]:
        return lambda page: read(page, extractor).text

    return {
        "trafilatura": lambda page: trafilatura.extract(page.html, include_comments=False) or "",
        **{extractor: ours(extractor) for extractor in EXTRACTORS},
    }


def report(title: str, samples: list[Sample], score: Callable[[Results], float]) -> None:
    print(f"\n{title}: {len(samples)} pages\n{'':14}{'F1':>7}{'CPU ms':>8}{'of trafilatura':>16}")
    runners = contenders()
    results: dict[str, Results] = {name: [] for name in runners}
    seconds = dict.fromkeys(runners, 0.0)
    for run in runners.values():  # each loads its data at first use
        run(samples[0])
    for sample in samples:  # in turns, so that a busy spell of the machine slows all alike
        for name, run in runners.items():
            started = time.process_time()
            results[name].append((sample, run(sample)))
            seconds[name] += time.process_time() - started
    for name, rows in results.items():
        cost = f"{seconds[name] / len(samples) * 1000:8.1f}{seconds[name] / seconds['trafilatura']:16.3f}"
        print(f"{name:14}{score(rows):7.3f}{cost}", flush=True)


def report_manuals(packages: Path) -> None:
    results = [(page, read(page).text) for page in labelled_pages.manuals(packages)]
    groups = {name: [name] for name in MANUALS}
    for title, trained_on in (("generators trained on", True), ("other generators", False)):
        groups[title] = [name for name, manual in MANUALS.items() if manual.trained_on == trained_on]
    print(f"\n{'manual':28}{'pages':>6}{'lose over 5%':>14}{'of menus let in':>17}")
    for title, names in groups.items():
        rows = [row for row in results if row[0].group in names]
        losers, let_in = manual_losses(rows)
        print(f"{title:28}{len(rows):6}{losers:14}{let_in:17.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--manuals", type=Path)
    options = parser.parse_args()
    if options.manuals:
        report_manuals(options.manuals)
    report("article-extraction", labelled_pages.articles(options.data), article_f1)
    report("multilingual-extraction", labelled_pages.multilingual(options.data), snippet_f1)
    report("page-types", labelled_pages.page_types(options.data), weighted_f1)


if __name__ == "__main__":
    main()
