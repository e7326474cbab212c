"""The pages that main text is trained and scored on, and each set's own measure."""

import gzip
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import turbohtml.detect

FOLDS = 4
TYPE_SHARES = {
    "article": 0.5, "service": 0.115, "forum": 0.1, "documentation": 0.08, "listing": 0.08, "collection": 0.07,
    "product": 0.055,
}  # fmt: skip
_PAGES_OF_A_MANUAL = 40
_LONGEST_MANUAL_PAGE = 300_000  # bytes
_NO_TEXT = (
    "script, style, noscript, svg, select, textarea, button, template, [hidden], .headerlink, .lineno, .listing_lines"
)
_BLOCKS = "p, div, li, dt, dd, td, th, pre, br, h1, h2, h3, h4, h5, h6, section, summary, caption, nav, ul"


class Manual(NamedTuple):
    """The text of `content`, less that of `menus`, is the truth."""

    folder: str  # within the Debian package, under usr/share
    content: str
    menus: str = "nav"
    trained_on: bool = True


MANUALS = {
    "postgresql-doc-15": Manual("doc", "body", ".navheader, .navfooter"),
    "debian-handbook": Manual("doc", "body", "#banner, #title, .docnav"),
    "git-doc": Manual("doc/git-doc", "body", "#footer"),
    "libcommons-lang3-java-doc": Manual("doc/libcommons-lang3-java/api", "main"),
    "apache2-doc": Manual("doc", "#page-content", "#quickview, .toplang, .top"),
    "python3.11-doc": Manual("doc/python3.11/html", "[role=main]"),
    "libjsoncpp-doc": Manual("doc", ".contents, .headertitle"),
    "maxima-doc": Manual("doc", "body", "div.header"),
    "sqlite3-doc": Manual("doc", "body", ".nosearch:has(.mainmenu)"),
    "erlang-doc": Manual("doc", "#content", ".footer"),
    # No manual that these generators made is trained on.
    "cargo-doc": Manual("doc", "#main-content", ".out-of-band, .srclink, .src-line-numbers", trained_on=False),
    "libglib2.0-doc": Manual("gtk-doc", "body", ".navigation, .footer", trained_on=False),
    "libgtk-4-doc": Manual("doc", "#main", "nav, .srclink", trained_on=False),
    "mkdocs-doc": Manual("doc", "[role=main]", trained_on=False),
    "nodejs-doc": Manual("doc", "#apicontent", trained_on=False),
    "gnuplot-doc": Manual("doc", "body", ".navigation, address", trained_on=False),
    "exim4-doc-html": Manual("doc", "#content", ".previous_page, .next_page, .toc_page", trained_on=False),
    "libghc-aeson-doc": Manual("doc", "#content", "#synopsis, #table-of-contents, .link, .selflink", trained_on=False),
    "postfix-doc": Manual("doc", "body", trained_on=False),
    "libboost1.74-doc": Manual("doc", "body", "body > table, .spirit-nav", trained_on=False),
}


@dataclass(frozen=True)
class Sample:
    group: str  # a type of page, a set or a manual
    url: str
    html: str
    truth: dict[str, Any]

    @property
    def fold(self) -> int:
        """All pages of a domain are in one fold."""
        labels = (urlsplit(self.url).hostname or "").split(".")
        domain = labels[-3:] if len(labels) > 2 and len(labels[-2]) <= 3 and len(labels[-1]) == 2 else labels[-2:]
        return hashlib.sha256(".".join(domain).encode()).digest()[0] % FOLDS


Results = list[tuple[Sample, str]]


def read_html(path: Path) -> str:
    body = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body.decode(turbohtml.detect.detect(body).codec or "utf-8", "replace")


def articles(data: Path) -> list[Sample]:
    folder = data / "article-extraction"
    truths = json.loads((folder / "ground-truth.json").read_bytes())
    return [
        Sample("news", truth["url"], read_html(folder / "html" / f"{name}.html.gz"), {"text": truth["articleBody"]})
        for name, truth in truths.items()
    ]


def multilingual(data: Path) -> list[Sample]:
    folder = data / "multilingual-extraction"
    truths = json.loads((folder / "evaldata.json").read_bytes())
    return [Sample("multilingual", url, read_html(folder / "html" / f"{t['file']}.gz"), t) for url, t in truths.items()]


def page_types(data: Path) -> list[Sample]:
    folder = data / "page-types"
    truths = json.loads(gzip.decompress((folder / "ground-truth.json.gz").read_bytes()))
    return [
        Sample(
            t["page_type"], t["url"], read_html(folder / "html" / f"{name}.html.gz"), {"text": t["main_content"] or ""}
        )
        for name, t in truths.items()
    ]


def manuals(packages: Path, *, to_train: bool = False) -> list[Sample]:
    """Pages in the order of their paths' hashes: the first for scoring, the next for training."""
    samples = []
    for name, manual in MANUALS.items():
        root = packages / name / "usr/share" / manual.folder
        paths = [
            path
            for path in root.rglob("*.html")
            if not path.is_symlink() and not re.search("src|source", str(path.relative_to(root)))
        ]
        if not paths:
            raise SystemExit(f"no pages in {root}: unpack Debian's {name} into {packages / name}")
        paths.sort(key=lambda path: hashlib.sha256(str(path.relative_to(root)).encode()).digest())
        paths = [path for path in paths[int(to_train) :: 2] if 1000 < path.stat().st_size < _LONGEST_MANUAL_PAGE]
        pages = (read_html(path) for path in paths if manual.trained_on or not to_train)
        found = [html for html, _ in zip(pages, range(_PAGES_OF_A_MANUAL), strict=False)]
        truth = {"content": manual.content, "menus": manual.menus}
        found = [html for html in found if turbohtml.parse(html).select_one(manual.content) is not None]
        samples += [Sample(name, f"http://{name}-{n}.test/", html, truth) for n, html in enumerate(found)]
    return samples


def tokens(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _windows(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(1, len(words) - 3)) if words)


def article_f1(results: Results) -> float:
    precisions, recalls = [], []
    for sample, text in results:
        found, wanted = _windows(text), _windows(sample.truth["text"])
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


def f1_by_type(results: Results) -> dict[str, float]:
    scores: dict[str, list[float]] = {kind: [] for kind in TYPE_SHARES}
    for sample, text in results:
        found, wanted = Counter(tokens(text)), Counter(tokens(sample.truth["text"]))
        both = found.total() + wanted.total()
        scores[sample.group].append(2 * (found & wanted).total() / both if both else 1.0)
    return {kind: mean(found) for kind, found in scores.items()}


def weighted_f1(results: Results) -> float:
    return sum(TYPE_SHARES[kind] * score for kind, score in f1_by_type(results).items())


def manual_losses(results: Iterable[tuple[Sample, str]]) -> tuple[int, float]:
    """How many pages lose over 5% of their content's words, and the share of all other words that is let in."""
    losers = let_in = others = 0
    for sample, text in results:
        document = turbohtml.parse(sample.html).remove(f"head, {_NO_TEXT}")
        for element in document.select(_BLOCKS):
            element.insert_before(turbohtml.Text(" "))
            element.insert_after(turbohtml.Text(" "))
        everything, found = Counter(tokens(document.text)), Counter(tokens(text))
        parts = document.remove(sample.truth["menus"]).select(sample.truth["content"])
        content = Counter(tokens(" ".join(part.text for part in parts))) & everything
        losers += (content - found).total() > 0.05 * content.total()
        let_in += ((found - content) & (everything - content)).total()
        others += (everything - content).total()
    return losers, let_in / max(others, 1)
