"""The title, description, language and date that a page declares."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from email.utils import parsedate_to_datetime
from itertools import islice

from msgspec import Struct
from turbohtml import Document, Namespace

MAX_TITLE = 500
MAX_DESCRIPTION = 1000
ARTICLE_TYPES = frozenset(("Article", "BlogPosting", "NewsArticle"))

_MOST_TAGS = 500  # of one kind that are looked at
_DATE_NAMES = (
    "article:published_time", "og:article:published_time", "og:published_time", "datepublished",
    "citation_publication_date", "citation_date", "dcterms.issued", "dc.date.issued", "pubdate", "publishdate",
    "publish-date", "publish_date", "publication_date", "dcterms.created", "dc.date.created", "dcterms.date",
    "dc.date", "date",
)  # fmt: skip
_JSON_DATE = re.compile(r'"datePublished"\s*:\s*"([^"]{8,40})"')
_JSON_TYPE = re.compile(r'"@type"\s*:[\s\[]*"(\w+)"')
_DAY = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)(?!\d)", re.ASCII)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY_IN_WORDS = re.compile(
    rf"(?:(\d\d?) )?({'|'.join(_MONTHS)})[a-z]*\.?(?(1)| (\d\d?)),? (\d{{4}})(?!\d)", re.ASCII | re.IGNORECASE
)
_DAY_IN_PATH = re.compile(r"/((?:19|20)\d\d([-/])\d\d\2\d\d)(?:[-/]|$)", re.ASCII)
_POST_DATE = "[class*=post-date], [class*=entry-date], [class*=posted-on], [class*=article-date], [class*=byline]"
_ANOTHER_DATE = "aside, nav, .wp-block-post, [class*=modified], .updated"
_YEARS = range(1900, 2100)  # outside these a date is a placeholder, such as 0001-01-01
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Metadata(Struct, frozen=True):
    title: str | None
    description: str | None
    language: str | None  # as the page wrote it
    published_at: str | None
    types: frozenset[str]  # what its JSON-LD and Open Graph data say that it is or has


def read_metadata(document: Document, url: str) -> Metadata:
    metas = _metas(document)
    # An SVG image has <title> elements of its own.
    titles = (title.text for title in document.iter_elements("title") if title.namespace is Namespace.HTML)
    title = one_line(next(titles, ""), MAX_TITLE) or one_line(_first(metas, "og:title", "twitter:title"), MAX_TITLE)
    description = _first(metas, "description", "og:description", "twitter:description", "dc.description")
    scripts = islice(document.iter_elements("script"), _MOST_TAGS)
    json_ld = "".join([script.text for script in scripts if script.attr("type") == "application/ld+json"])
    root = document.root
    language = (root.attr("lang") or root.attr("xml:lang")) if root else None
    return Metadata(
        title=title,
        description=one_line(description, MAX_DESCRIPTION),
        language=language or _first(metas, "content-language", "og:locale", "dc.language") or None,
        published_at=next(filter(None, map(iso_date, _dates(document, metas, json_ld, url))), None),
        types=frozenset((*_JSON_TYPE.findall(json_ld), _first(metas, "og:type"))) - {""},
    )


def one_line(text: str, limit: int) -> str | None:
    line = " ".join(_UNPRINTABLE.sub(" ", text.lstrip()[: limit * 20]).split())
    return line[:limit].rstrip() or None


def iso_date(text: str) -> str | None:
    """A date-time where the text gives its offset, else a date, else None."""
    text = text.strip()[:64]
    day = _DAY.match(text)
    try:
        if (spelt := _DAY_IN_WORDS.match(text)) and not (spelt[1] and ":" in text):
            return _format(date(int(spelt[4]), _MONTHS.index(spelt[2].lower()) + 1, int(spelt[1] or spelt[3])))
        if not day:
            moment = parsedate_to_datetime(text)
            return _format(moment if moment.tzinfo else moment.date())
        plain = date(int(day[1]), int(day[3]), int(day[4]))
    except (ValueError, OverflowError):
        return None
    try:
        moment = datetime.fromisoformat(text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-"))
    except ValueError:
        return _format(plain)
    return _format(moment if moment.tzinfo and ":" in text[10:14] else plain)


def _format(moment: date) -> str | None:
    if moment.year not in _YEARS:
        return None
    if not isinstance(moment, datetime):
        return moment.isoformat()
    offset = moment.utcoffset()
    # No time zone is further out than 14 hours, and PostgreSQL refuses 16.
    if offset is None or abs(offset.total_seconds()) > 14 * 3600 or offset.total_seconds() % 60:
        return moment.date().isoformat()
    return moment.isoformat(timespec="seconds")


def _metas(document: Document) -> dict[str, str]:
    metas: dict[str, str] = {}
    for meta in islice(document.iter_elements("meta"), _MOST_TAGS):
        attribute = meta.attr
        content = attribute("content")
        if content and not content.isspace():
            for name in (attribute("name") or attribute("http-equiv"), attribute("property"), attribute("itemprop")):
                if name:
                    metas.setdefault(name.lower(), content)
    return metas


def _first(metas: dict[str, str], *names: str) -> str:
    return next((metas[name] for name in names if name in metas), "")


def _dates(document: Document, metas: dict[str, str], json_ld: str, url: str) -> Iterator[str]:
    """What may be the date of publication, the most trustworthy first."""
    yield from (metas[name] for name in _DATE_NAMES if name in metas)
    yield from (found[1].replace("\\/", "/") for found in islice(_JSON_DATE.finditer(json_ld), _MOST_TAGS))
    times = list(islice(document.iter_elements("time"), _MOST_TAGS))
    for time in times:
        if time.matches("[pubdate], [itemprop~=datePublished], [class*=publish]"):
            yield time.attr("datetime") or time.attr("content") or next(time.stripped_strings, "")
    if found := _DAY_IN_PATH.search(url.partition("?")[0]):
        yield found[1]
    # A listing has a date in each of its articles, and none of its own.
    if times and len(list(islice(document.iter_elements("article"), 2))) == 1:
        for time in times:
            if time.closest("article") and not time.matches("[class*=update], [class*=modif], [itemprop=dateModified]"):
                yield time.attr("datetime") or ""
    dated = [time for time in times if time.closest(_POST_DATE) and not time.closest(_ANOTHER_DATE)]
    if len({time.attr("datetime") for time in dated}) == 1:
        yield dated[0].attr("datetime") or ""
