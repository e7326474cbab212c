"""Where a page leads. Both parsers hand their elements to this one reader."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Protocol

from longline.content.html.directives import Refresh, header_links, read_refresh
from longline.content.html.link_resolver import MAX_HREF_LENGTH, MAX_LINK_CHARACTERS, LinkResolver, ResolvedLink
from longline.core.http.media_types import HTML_TYPES
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import BadUrl, resolve
from longline.core.urls.routes import without_route

LINK_TAGS = ("a", "area", "base", "frame", "iframe", "link", "meta")
MAX_ANCHOR_LENGTH = 200
MAX_FEEDS = 20
_MAX_ANCHOR_READING = 10_000_000  # characters; links nested in each other all hold the same text

_NEIGHBOURS = frozenset({"next", "prev", "previous", "canonical"})
_FEED_TYPES = frozenset({"application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/feed+json"})


class Element(Protocol):
    """What the reader needs of a parser's element."""

    @property
    def text(self) -> str: ...

    def attr(self, name: str, /) -> str | None: ...

    def select_one(self, selector: str, /) -> "Element | None": ...


class PageLinks:
    """Gathers one page's links, in document order, and the elements that speak to robots."""

    def __init__(self, url: str, charset: str, max_links: int, with_anchors: bool) -> None:
        self.links: dict[str, str] = {}
        self.nofollow: dict[str, str] = {}
        self.anchors: dict[str, str] = {}
        self.canonicals: dict[str, str] = {}
        self.feeds: dict[str, str] = {}
        self.metas: list[tuple[str, str]] = []
        self.refreshes: list[tuple[Refresh, str]] = []  # each with the URL it leads to
        self._full = False
        self._anchor_characters = 0
        self._url = url
        self._own_id = url_id(url)
        self._shell_id = url_id(without_route(url)) if "#" in url else self._own_id  # they differ for a view
        self._charset = charset
        self._max_links = max_links
        self._with_anchors = with_anchors
        self._header_resolver = self._resolver = LinkResolver(url, "utf-8")

    @property
    def bad_links(self) -> int:
        return len(self._header_resolver.bad | self._resolver.bad)

    @property
    def cut(self) -> str | None:
        if self._full:
            return f"links cut at {self._max_links:,}"
        return f"links cut at {MAX_LINK_CHARACTERS:,} characters" if self._resolver.exhausted else None

    def read_headers(self, link_values: Sequence[str], refresh_values: Sequence[str]) -> None:
        """Call this first: a header's links resolve against the page's URL, whatever its base."""
        for value in refresh_values:
            self._add_refresh(value)
        for href, rel, media_type in header_links(link_values):
            self._add_relation(href, rel, media_type)

    def read_elements(self, elements: Sequence[tuple[str, Element]]) -> None:
        """Read the page's `LINK_TAGS`, each with its tag."""
        self._resolver = LinkResolver(self._base(elements), self._charset)
        known, find = self._resolver.known.get, self._resolver.find
        links, own_id = self.links, self._own_id
        crowded = len(links) + len(self.nofollow) + len(elements) >= self._max_links
        for tag, element in elements:
            if tag == "a" or tag == "area":  # nine links in ten, so this branch makes as few calls as it can
                if self._full or (href := element.attr("href") or _unusual_href(element)) is None:
                    continue
                if target := known(href) or find(href):
                    key = target[0]
                    if (rel := element.attr("rel")) or crowded or self.nofollow or key == own_id:
                        if not self._add(target, not rel or "nofollow" not in _relations(rel)):
                            continue
                    elif key not in links or len(target[1]) < len(links[key]):
                        links[key] = target[1]
                    if self._with_anchors:
                        self._add_anchor_text(key, element)
            elif tag == "link":
                self._add_relation(element.attr("href"), element.attr("rel") or "", element.attr("type") or "")
            elif tag == "meta":
                self._add_meta(element)
            elif tag != "base" and element.attr("srcdoc") is None and (target := self._find(element.attr("src"))):
                self._add(target)

    def read_embedded(self, files: Iterable[tuple[str, Element]]) -> None:
        """Call this last, so that a page's pictures never crowd out its links."""
        for href, element in files:
            if (target := self._find(href)) and self._add(target) and self._with_anchors:
                self._add_anchor_text(target[0], element)

    def add_view(self, href: str, route: str, element: Element) -> None:
        """Only a route within this very page is known to be one that a script will draw."""
        if (page := self._find(href)) and page[0] == self._shell_id:
            view = url_id(page[1] + route), page[1] + route
            if self._add(view, "nofollow" not in _relations(element.attr("rel") or "")) and self._with_anchors:
                self._add_anchor_text(view[0], element)

    def add_exit(self, href: str) -> str | None:
        """Add a link by which the page sends its reader on, and give its URL unless that is this page."""
        target = self._find(href)
        return target[1] if target and target[0] != self._shell_id and self._add(target) else None

    def _base(self, elements: Sequence[tuple[str, Element]]) -> str:
        for tag, element in elements:
            if tag == "base" and (href := element.attr("href")) is not None:
                with suppress(BadUrl):
                    if len(href) <= MAX_HREF_LENGTH:
                        return resolve(href, self._url, self._charset)
                break
        return self._url

    def _find(self, href: str | None) -> ResolvedLink | None:
        return (self._resolver.known.get(href) or self._resolver.find(href)) if href else None

    def _add(self, target: ResolvedLink, follow: bool = True) -> bool:
        key, url = target
        if key in self.links:
            if follow and len(url) < len(self.links[key]):
                self.links[key] = url
            return True
        if key == self._own_id:
            return False
        if key in self.nofollow:
            if follow:
                del self.nofollow[key]
                self.links[key] = url
            return True
        if len(self.links) + len(self.nofollow) >= self._max_links:
            self._full = True
            return False
        (self.links if follow else self.nofollow)[key] = url
        return True

    def _add_anchor_text(self, key: str, element: Element) -> None:
        if key in self.anchors or self._anchor_characters > _MAX_ANCHOR_READING:
            return
        text = element.text
        self._anchor_characters += len(text)
        if words := (text.strip() or _label(element))[: MAX_ANCHOR_LENGTH * 10].split():
            self.anchors[key] = " ".join(words)[:MAX_ANCHOR_LENGTH]

    def _add_relation(self, href: str | None, rel: str, media_type: str) -> None:
        relations = _relations(rel)
        media_type = media_type.partition(";")[0].strip().lower()
        alternate = "alternate" in relations and "stylesheet" not in relations and "icon" not in relations
        if "feed" in relations or (alternate and media_type in _FEED_TYPES):
            if len(self.feeds) < MAX_FEEDS and (target := self._find(href)):
                self.feeds.setdefault(*target)
            return
        leads_to_page = not _NEIGHBOURS.isdisjoint(relations) or (alternate and media_type in ("", *HTML_TYPES))
        if leads_to_page and (target := self._find(href)):
            self._add(target, "nofollow" not in relations)
            # All views have their shell's canonical, which says nothing of them.
            if "canonical" in relations and self._shell_id == self._own_id:
                self.canonicals.setdefault(*target)

    def _add_meta(self, element: Element) -> None:
        if name := element.attr("name"):
            self.metas.append((name.strip().lower(), element.attr("content") or ""))
        if (equivalent := element.attr("http-equiv")) and equivalent.strip().lower() == "refresh":
            self._add_refresh(element.attr("content") or "")

    def _add_refresh(self, value: str) -> None:
        if (refresh := read_refresh(value)) and (url := self.add_exit(refresh.href)):
            self.refreshes.append((refresh, url))


def _unusual_href(element: Element) -> str | None:
    """An empty href, which leads to the base, or SVG's older spelling."""
    return "" if element.attr("href") is not None else element.attr("xlink:href")


def _relations(rel: str) -> list[str]:
    return rel.lower().replace(",", " ").split()


def _label(element: Element) -> str:
    """What stands for the text of a link that has none."""
    label = element.attr("aria-label") or element.attr("alt") or element.attr("title")
    if not label and (image := element.select_one("img[alt]")) is not None:
        label = image.attr("alt")
    return label or ""
