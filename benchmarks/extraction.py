"""Score and time main-text extraction on two public sets, against trafilatura in the same run.

    python benchmarks/extraction.py DATA [--manual FOLDER]

DATA holds article-extraction/ and multilingual-extraction/. A third of each set, chosen by a hash of the page's
name, is held out: look at the pages of the other two thirds only when changing the rules.
FOLDER holds a manual that Sphinx built, such as Python's, whose role=main element serves as the truth.
"""

import argparse
import gzip
import hashlib
import json
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import turbohtml.detect

from longline.content.text.content import EXTRACTORS, extract_content


@dataclass(frozen=True)
class Sample:
    name: str
    url: str
    html: str
    truth: dict[str, Any]

    @property
    def held_out(self) -> bool:
        return hashlib.sha256(self.name.encode()).digest()[0] % 3 == 0


Results = list[tuple[Sample, str]]


def read_html(path: Path) -> str:
    body = gzip.decompress(path.read_bytes())
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body.decode(turbohtml.detect.detect(body).codec or "utf-8", "replace")


def articles(data: Path) -> list[Sample]:
    folder = data / "article-extraction"
    truths = json.loads((folder / "ground-truth.json").read_bytes())
    return [Sample(name, t["url"], read_html(folder / "html" / f"{name}.html.gz"), t) for name, t in truths.items()]


def multilingual(data: Path) -> list[Sample]:
    folder = data / "multilingual-extraction"
    truths = json.loads((folder / "evaldata.json").read_bytes())
    return [Sample(t["file"], url, read_html(folder / "html" / f"{t['file']}.gz"), t) for url, t in truths.items()]


def windows(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(1, len(words) - 3)) if words)


def article_f1(results: Results) -> float:
    precisions, recalls = [], []
    for sample, text in results:
        found, wanted = windows(text), windows(sample.truth["articleBody"])
        right = (found & wanted).total()
        if found:
            precisions.append(right / found.total())
        if wanted:
            recalls.append(right / wanted.total())
    return 2 / (1 / mean(precisions) + 1 / mean(recalls))


def snippet_f1(results: Results) -> float:
    right = wrong = 0
    for sample, text in results:
        text = " ".join(text.split())
        found = sum(" ".join(snippet.split()) in text for snippet in sample.truth["with"])
        right += found
        wrong += len(sample.truth["with"]) - found
        wrong += sum(" ".join(snippet.split()) in text for snippet in sample.truth["without"])
    return 2 * right / (2 * right + wrong)


def contenders() -> dict[str, Callable[[Sample], str]]:
    import trafilatura

    def ours(extractor: str) -> Callable[[Sample], str]:
        return lambda page: extract_content(turbohtml.parse(page.html, positions=False), page.url, extractor).text

    return {
        "trafilatura": lambda page: trafilatura.extract(page.html, include_comments=False) or "",
        "trafilatura, fast": lambda page: trafilatura.extract(page.html, include_comments=False, fast=True) or "",
        **{extractor: ours(extractor) for extractor in EXTRACTORS},
    }


def report(title: str, samples: list[Sample], score: Callable[[Results], float]) -> None:
    print(f"\n{title}: {len(samples)} pages, {sum(sample.held_out for sample in samples)} held out")
    print(f"{'':18}{'F1':>7}{'seen':>7}{'held out':>10}{'CPU ms':>8}{'of trafilatura':>16}")
    runners = contenders()
    results: dict[str, Results] = {name: [] for name in runners}
    seconds = dict.fromkeys(runners, 0.0)
    for sample in samples:  # in turns, so that a busy spell of the machine slows all alike
        for name, run in runners.items():
            started = time.process_time()
            results[name].append((sample, run(sample)))
            seconds[name] += time.process_time() - started
    for name, rows in results.items():
        seen, held_out = ([row for row in rows if row[0].held_out == side] for side in (False, True))
        print(
            f"{name:18}{score(rows):7.3f}{score(seen):7.3f}{score(held_out):10.3f}"
            f"{seconds[name] / len(samples) * 1000:8.1f}{seconds[name] / seconds['trafilatura']:16.3f}"
        )


def report_manual(folder: Path) -> None:
    wanted: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    paths = sorted(folder.rglob("*.html"))
    errors = 0
    for path in paths:
        html = path.read_text("utf-8", "replace")
        content = extract_content(turbohtml.parse(html), "http://manual.test/")
        errors += content.not_found
        text = "".join(content.text.split())
        for element in turbohtml.parse(html).remove(".headerlink").select("[role=main] :is(p, pre)"):
            wanted[element.tag] += 1
            kept[element.tag] += "".join(element.text.split()) in text
    print(f"\nmanual: {len(paths)} pages, {errors} taken for error pages")
    for tag, name in (("p", "paragraphs"), ("pre", "code blocks")):
        print(f"{name} kept: {kept[tag]:,} of {wanted[tag]:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--manual", type=Path)
    options = parser.parse_args()
    data = options.data
    report("article-extraction", articles(data), article_f1)
    report("multilingual-extraction", multilingual(data), snippet_f1)
    if options.manual:
        report_manual(options.manual)


if __name__ == "__main__":
    main()
