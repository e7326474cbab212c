"""The four kinds of plug-in. A function satisfies each of them but the handler, which must also name its types."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from bs4 import BeautifulSoup


@dataclass(frozen=True, kw_only=True)
class Link:
    """A URL that a batch is about to accept. It may be judged again, so it says nothing of the page that held it."""

    url: str
    batch: str = ""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A URL that a batch has just found."""

    url: str
    depth: int
    anchor: str | None  # the text of the link
    batch: str


@dataclass(frozen=True, kw_only=True)
class Resource:
    """A response."""

    url: str
    media_type: str = "text/html"
    body: bytes = field(default=b"", repr=False)  # decompressed
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # by their names in lower case
    truncated: bool = False  # the body was too long, too slow, or broke off

    def decoded(self) -> str:
        """The body as text: by its byte order mark, the charset of its Content-Type, or else a guess."""
        from longline.content.decoding import decode_text

        return decode_text(self.body, self.headers.get("content-type"), self.url)


@dataclass(frozen=True, kw_only=True)
class Page(Resource):
    """A document that is about to be stored. Each extractor gets a copy of its own."""

    html: str = field(default="", repr=False)
    text: str = field(default="", repr=False)
    title: str | None = None
    description: str | None = None
    language: str | None = None
    published_at: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)  # of its handler and the earlier extractors

    @cached_property
    def soup(self) -> "BeautifulSoup":
        """The tree that a browser builds of `html`. It is made on first use."""
        from bs4 import BeautifulSoup, UnusualUsageWarning

        from longline.content.html.tree import build_tree
        from longline.content.markup_limits import cut_length

        # Left to itself, html.parser nests each unclosed <li>, <p> or <td> in the one before.
        repaired = build_tree(cut_length(self.html, []), []).html
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            return BeautifulSoup(repaired, "html.parser")


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a handler makes of a resource."""

    text: str = ""  # with a blank line between paragraphs
    title: str | None = None
    description: str | None = None
    language: str | None = None  # if it is None, the Content-Language header or the text decides
    published_at: date | str | None = None
    links: Iterable[str] = ()  # relative ones are resolved against the resource's URL
    fields: Mapping[str, Any] = field(default_factory=dict)


class ContentHandler(Protocol):
    """Makes documents of responses that are not HTML."""

    @property
    def media_types(self) -> Collection[str]:
        """Such as "application/pdf" or "image/*"."""

    @property
    def extensions(self) -> Collection[str]:
        """Such as "pdf". Links to such files are followed."""

    def __call__(self, resource: Resource, /) -> Content: ...


class UrlFilter(Protocol):
    """Returns None to let a URL pass, or else says why not."""

    def __call__(self, link: Link, /) -> str | None: ...


class Scorer(Protocol):
    """Returns points that are added to a URL's priority."""

    def __call__(self, candidate: Candidate, /) -> float | None: ...


class Extractor(Protocol):
    """Returns fields for a page's document."""

    def __call__(self, page: Page, /) -> Mapping[str, Any] | None: ...
