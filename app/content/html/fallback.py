"""The second way to parse a page, for one that makes the fast parser raise, crash or run long."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import turbohtml
import turbohtml.build

from longline.content.html.page import DecodedPage, ParsedPage, ParseOptions, assemble, read_source
from longline.content.html.tidy import tidy
from longline.content.text.content import Content, extract_content
from longline.core.http.headers import Headers

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

_HEAD_TAGS = frozenset({"base", "link", "meta", "noscript", "script", "style", "template", "title"})
_UNSEEN_TAGS = frozenset({"script", "style", "template", "title"})
_MAX_TITLE_LENGTH = 500


@dataclass(frozen=True, slots=True)
class _SoupElement:
    tag: Tag

    @property
    def text(self) -> str:
        return "".join(_strings(self.tag))

    def attr(self, name: str, /) -> str | None:
        return None if (value := self.tag.get(name)) is None else str(value)

    def select_one(self, selector: str, /) -> _SoupElement | None:
        return None if (found := self.tag.select_one(selector)) is None else _SoupElement(found)


def parse_with_soup(body: bytes | str, url: str, headers: Headers, options: ParseOptions) -> ParsedPage:
    """`parse_page` by Beautiful Soup on html.parser."""
    source = read_source(body, url, headers)
    soup = _make_soup(tidy(source.text, source.notes))
    try:
        elements = [(tag.name, _SoupElement(tag)) for tag in _live_tags(soup) if tag.name in options.tags]
        return assemble(source, elements, lambda: _content(soup, source, options), options)
    finally:
        soup.clear(decompose=True)  # its nodes refer to each other, so they would wait for the collector


def _make_soup(markup: str) -> BeautifulSoup:
    from bs4 import BeautifulSoup, UnusualUsageWarning

    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):  # of a page that is only a URL
        return BeautifulSoup(markup, "html.parser", multi_valued_attributes=None, store_line_numbers=False)


def _live_tags(soup: BeautifulSoup) -> list[Tag]:
    for template in reversed(soup.find_all("template")):
        if not template.has_attr("shadowrootmode"):
            template.decompose()
    return soup.find_all(True)


def _content(soup: BeautifulSoup, source: DecodedPage, options: ParseOptions) -> Content:
    # The thorough extractor parses the page again, and may be what ran long.
    extractor = "fast" if options.extractor == "thorough" else options.extractor
    try:
        return extract_content(
            _as_document(soup), source.url, extractor, source.headers.get("content-language"), options.rules
        )
    except Exception as error:  # the first try may have failed here, and not in the parser
        source.notes.append(f"all text kept, as finding the main text raised {type(error).__name__}")
        return _plain_content(soup)


def _as_document(soup: BeautifulSoup) -> turbohtml.Document:
    """Copy the soup node by node, so that a page has the same text whichever parser read it."""
    document = turbohtml.build.document()
    root, head, body = document.iter_elements(("html", "head", "body"))
    head.clear()
    outer = {"html": root, "body": body}
    copies: dict[int, turbohtml.Element] = {id(soup): head}
    for node in soup.descendants:
        name: str | None = getattr(node, "name", None)
        values: dict[str, str] = getattr(node, "attrs", {})
        if name in outer:
            outer[name].attrs.update(values | dict(outer[name].attrs))
            continue
        if node.parent is soup and (name not in _HEAD_TAGS if name else str(node).strip()):
            copies[id(soup)] = body
        if name:
            copies[id(node.parent)].append(copy := turbohtml.Element(name, values))
            copies[id(node)] = copy
        else:
            copies[id(node.parent)].append(turbohtml.Text(str(node)))
    return document


def _plain_content(soup: BeautifulSoup) -> Content:
    title = " ".join(soup.title.get_text().split())[:_MAX_TITLE_LENGTH] if soup.title else ""
    text = " ".join(" ".join(_strings(soup)).split())
    return Content(
        title=title or None,
        description=None,
        language=None,
        published_at=None,
        text=text,
        page_text=text,
        not_found=False,
    )


def _strings(tag: Tag) -> Iterator[str]:
    for node in tag.descendants:
        if isinstance(node, str) and node.parent is not None and node.parent.name not in _UNSEEN_TAGS:
            yield str(node)
