"""From a response's bytes to its links, directives and content."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec import Struct
from turbohtml import Document

from longline.content.html.charset import decode_html
from longline.content.html.directives import Refresh, read_refresh, robot_rules
from longline.content.html.embedded import EMBEDDING_TAGS, embedded_files
from longline.content.html.links import LINK_TAGS, Element, PageLinks
from longline.content.html.markup import TokenKind, attributes, tokens
from longline.content.html.script_redirects import script_exits
from longline.content.html.tree import MAX_TAGS, build_tree
from longline.content.html.views import read_views
from longline.content.markup_limits import cut_length
from longline.content.text.content import Content, extract_content
from longline.core.http.headers import Headers
from longline.core.http.media_types import ONLY_HTML, Wanted
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules
from longline.core.urls.resolve import escape_header

# A page that moves on within this many seconds, and has less than this much text, is only a redirect.
_MAX_REDIRECT_DELAY = 10
_MAX_REDIRECT_TEXT = 500
_MAX_FORK_TEXT = 100  # "One moment, please"

_XHTML = "http://www.w3.org/1999/xhtml"
_EMPTY_XHTML_ELEMENT = re.compile(r"<(iframe|script|style|textarea|title)\b([^<>]*+)(?<=/)>")


@dataclass(frozen=True, slots=True)
class ParseOptions:
    """`token` is the crawler's name in robots rules; `anchors` asks for the links' text."""

    token: str = "longline"
    extractor: str = "fast"
    max_links: int = 10_000
    anchors: bool = False
    wanted: Wanted = ONLY_HTML
    rules: SiteRules = NO_SITE_RULES
    rendered: bool = False  # the HTML is a DOM: its scripts have run, and its hash routes are links

    @property
    def tags(self) -> tuple[str, ...]:
        """Of the elements that `assemble` needs."""
        return LINK_TAGS + EMBEDDING_TAGS if self.wanted.media_types else LINK_TAGS


class ParsedPage(Struct, frozen=True):
    """What a page holds. No string in it has a NUL or a lone surrogate."""

    charset: str
    links: dict[str, str]  # url_id to URL, in document order; a page's links to itself are left out
    nofollow: dict[str, str]
    anchors: dict[str, str]  # url_id to the text of its first link that has any
    bad_links: int
    noindex: str | None  # the directive that says so
    refresh: str | None  # only when the page is in effect a redirect
    canonical: str | None
    feeds: tuple[str, ...]
    content: Content
    notes: tuple[str, ...]  # what was cut
    by_script: bool = False  # `refresh` is the work of a script


class DecodedPage(Struct, frozen=True):
    """A decoded page, ready for either parser."""

    text: str
    charset: str
    url: str
    headers: Headers
    notes: list[str]


def parse_page(body: bytes | str, url: str, headers: Headers, options: ParseOptions) -> ParsedPage:
    """Parse the decompressed `body` that the resolved `url` gave, or HTML that is text already, such as a DOM."""
    source = read_source(body, url, headers)
    document = build_tree(source.text, source.notes)
    return assemble(
        source,
        _link_elements(document, options.tags),
        lambda: extract_content(document, url, options.extractor, headers.get("content-language"), options.rules),
        options,
    )


def tree_of(html: str, url: str) -> Document:
    """For a stored page, whose headers are no longer at hand."""
    text = read_source(html, url, Headers([])).text
    return build_tree(_EMPTY_XHTML_ELEMENT.sub(r"<\1\2></\1>", text) if _XHTML in html[:2000] else text, [])


def read_source(body: bytes | str, url: str, headers: Headers) -> DecodedPage:
    """Decode a page and cut it to length."""
    notes: list[str] = []
    if isinstance(body, str):
        return DecodedPage(cut_length(body, notes), "utf-8", url, headers, notes)
    content_type = headers.content_type()
    text, charset = decode_html(body, content_type, url)
    text = cut_length(text, notes)
    if content_type and "xhtml" in content_type.lower():  # as HTML, <script/> would swallow the rest of the page
        text = _EMPTY_XHTML_ELEMENT.sub(r"<\1\2></\1>", text)
    return DecodedPage(text, charset, url, headers, notes)


def assemble(
    source: DecodedPage,
    elements: Sequence[tuple[str, Element]],
    read_content: Callable[[], Content],
    options: ParseOptions,
) -> ParsedPage:
    """Read a parser's link elements and only then its content, as reading that may cut down the tree."""
    found = PageLinks(source.url, source.charset, options.max_links, options.anchors)
    found.read_headers(_url_values(source.headers, "link"), _url_values(source.headers, "refresh"))
    embedding = [pair for pair in elements if pair[0] in EMBEDDING_TAGS] if options.wanted.media_types else None
    found.read_elements([pair for pair in elements if pair[0] not in EMBEDDING_TAGS] if embedding else elements)
    rules = robot_rules(found.metas, source.headers.get_all("x-robots-tag"), options.token)
    if embedding:
        found.read_embedded(embedded_files(embedding, options.wanted, pictures=not rules.noimageindex))
    if options.rendered:
        read_views(found, elements, source.text, source.url)
    content = read_content()
    refresh = _redirect(found.refreshes, source, content)
    scripted = None if refresh or options.rendered else _script_redirect(found, source, content)
    return ParsedPage(
        charset=source.charset,
        links={} if rules.nofollow else found.links,
        nofollow=found.links | found.nofollow if rules.nofollow else found.nofollow,
        anchors=found.anchors,
        bad_links=found.bad_links,
        noindex=rules.noindex,
        refresh=refresh or scripted,
        # Canonicals that disagree are a template's mistake, and a wrong one would fold the page into another.
        canonical=next(iter(found.canonicals.values())) if len(found.canonicals) == 1 else None,
        feeds=() if rules.nofollow else tuple(found.feeds.values()),
        content=content,
        notes=(*source.notes, found.cut) if found.cut else tuple(source.notes),
        by_script=scripted is not None,
    )


def _url_values(headers: Headers, name: str) -> list[str]:
    return [escape_header(value) for value in headers.get_all(name)]


def _link_elements(document: Document, tags: tuple[str, ...]) -> Sequence[tuple[str, Element]]:
    elements = [(element.tag, element) for element in document.iter_elements((*tags, "template"))]
    if "template" not in dict(elements):
        return elements
    document.remove("template:not([shadowrootmode])")  # inert until a script uses it
    return [(element.tag, element) for element in document.iter_elements(tags)]


def _redirect(refreshes: Sequence[tuple[Refresh, str]], source: DecodedPage, content: Content) -> str | None:
    """Where the page sends every visitor before there is time, or anything, to read."""
    longest = _MAX_REDIRECT_DELAY if len(content.page_text) < _MAX_REDIRECT_TEXT else 0
    prompt = [(refresh, url) for refresh, url in refreshes if refresh.delay <= longest]
    outside_noscript = _refreshes_outside_noscript(source) if prompt else set()
    return next((url for refresh, url in prompt if refresh in outside_noscript), None)


def _script_redirect(found: PageLinks, source: DecodedPage, content: Content) -> str | None:
    """The same for its scripts. Where they choose among several ways, an empty page gains those as links."""
    if len(content.page_text) >= _MAX_REDIRECT_TEXT:
        return None
    exits = script_exits(source.text, source.url)
    if len({one.href for one in exits}) == 1 and any(one.certain for one in exits):
        return found.add_exit(exits[0].href) if exits[0].delay <= _MAX_REDIRECT_DELAY else None
    if len(content.page_text) < _MAX_FORK_TEXT:
        for one in exits:
            found.add_exit(one.href)
    return None


def _refreshes_outside_noscript(source: DecodedPage) -> set[Refresh | None]:
    """The tree cannot tell: in the head, an image ends a noscript early."""
    refreshes = set(map(read_refresh, _url_values(source.headers, "refresh")))
    in_noscript = False
    for kind, name, text in islice(tokens(source.text), MAX_TAGS):
        if name == "noscript":
            in_noscript = kind is TokenKind.START
        elif name == "meta" and not in_noscript:
            values = attributes(text)
            if values.get("http-equiv", "").strip().lower() == "refresh":
                refreshes.add(read_refresh(values.get("content", "")))
    return refreshes
