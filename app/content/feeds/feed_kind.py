"""Tell from the start of a text which kind of sitemap or feed it is."""

import re
from dataclasses import dataclass
from typing import Literal

from longline.content.feeds.entries import NotAListing, is_absolute

_SITEMAP_ROOTS = frozenset({"urlset", "sitemapindex"})
_FEED_ROOTS = frozenset({"rss", "feed", "rdf"})
_PAGE_TAGS = frozenset({"html", "head", "body", "title"})
# What PHP's warnings and a host's injected snippets put before a document.
_JUNK_TAGS = frozenset("a b br div font hr i link meta p pre script span strong style table td th tr".split())  # noqa: SIM905

_PROLOG_PART = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"""|<!ENTITY\s++(?P<entity>[^\s<>]++)(?:"[^"]*+"?|'[^']*+'?|[^<>"']++)*+"""
    r"|<(?P<tag>!doctype\s++html|[^\W\d][\w:.-]*+)(?=[\s/>])",
    re.DOTALL | re.IGNORECASE,
)
_is_rss_1 = re.compile(r"purl\.org/rss/1\.0|netscape\.com/rdf/simple|<(?:\w{1,40}:)?channel[\s>]").search
_is_robots = re.compile(r"^[ \t]*+(?:user-agent|disallow|sitemap)[ \t]*+:", re.IGNORECASE | re.MULTILINE).search


@dataclass(frozen=True, slots=True)
class DetectedFormat:
    name: Literal["sitemap", "feed", "text", "json"]
    root: str = ""  # the name of the XML root, in lower case
    start: int = 0  # where the root begins
    entities: frozenset[str] = frozenset()  # those that a DTD declares
    has_junk: bool = False


def sniff(head: str) -> DetectedFormat:
    """The format of the text that begins with `head`. JSON has yet to prove itself a feed."""
    if not head:
        raise NotAListing("an empty body")
    if head[0] == "{":
        return DetectedFormat("json")
    if xml := _sniff_xml(head):
        return xml
    lines = [line for line in map(str.strip, head.splitlines()) if line and line[0] != "#"]
    urls = sum(bool(is_absolute(line)) for line in lines)
    if urls and urls * 2 >= len(lines) and not _is_robots(head):
        return DetectedFormat("text")
    if head[0] == "<":
        raise NotAListing("markup that is neither a sitemap nor a feed")
    raise NotAListing("a robots.txt file" if _is_robots(head) else "neither XML, JSON nor a list of URLs")


def _sniff_xml(head: str) -> DetectedFormat | None:
    entities: set[str] = set()
    has_junk = head[0] != "<"
    for part in _PROLOG_PART.finditer(head):
        if part["entity"]:
            entities.add(part["entity"])
        if not (tag := (part["tag"] or "").lower()):
            continue
        if tag in _PAGE_TAGS or tag[0] == "!":
            raise NotAListing("an HTML page")
        if tag in _JUNK_TAGS:
            has_junk = True
            continue
        local = tag.rpartition(":")[2]
        if local in _SITEMAP_ROOTS or (local in _FEED_ROOTS and (local != "rdf" or _is_rss_1(head))):
            kind: Literal["sitemap", "feed"] = "sitemap" if local in _SITEMAP_ROOTS else "feed"
            return DetectedFormat(kind, tag, part.start(), frozenset(entities), has_junk)
        break
    return None
