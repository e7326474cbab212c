"""What passes between the browser, the fetch workers and the parser."""

from hashlib import sha256

import msgspec
from msgspec import Struct

from longline.core.requisites import Needs

Fields = list[tuple[str, str]]


class BrowserRequest(Struct, frozen=True):
    """A subresource request, as the browser made it."""

    method: str
    url: str
    headers: Fields
    body: bytes | None = None
    static: bool = False  # a script or a style sheet, rather than an XHR or fetch() call


class Subresource(Struct, frozen=True):
    """A subresource request, with what a fetch worker must know about the page that made it."""

    request: BrowserRequest
    own_site: bool  # it goes to the page's own site; only then does it carry the operator's `host_headers`
    private: bool  # the page came from a private address; only then may the request go to one
    not_before: float  # a response that was cached before this time must be revalidated
    batch_id: int

    @property
    def key(self) -> str:
        """The cache key. It covers all that the server sees, and so whatever the response may vary by."""
        request = self.request
        seen = (request.method, request.url, sorted(request.headers), request.body, self.own_site, self.private)
        return sha256(msgspec.msgpack.encode(seen)).hexdigest()


class Answer(Struct, frozen=True):
    """A response for the browser, with its body decoded, or why there is none."""

    status: int = 0
    headers: Fields = []
    body: bytes = b""
    refusal: str | None = None
    transient: bool = False  # a retry may succeed
    timed_out: bool = False
    seconds: float = 0.0  # how long the server took
    at: float = 0.0  # when it was last fetched or revalidated

    @property
    def trouble(self) -> str | None:
        return self.refusal or (f"HTTP {self.status}" if self.status >= 400 else None)

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key.lower() == name), None)


class Rendered(Struct, frozen=True):
    html: str
    went_to: str | None  # the URL that a script tried to navigate to
    missed: list[tuple[str, Answer]]  # the requests that failed or were refused, by URL
    limit: str | None  # the one that ended the rendering early
    cut: bool
    asked: Needs = {}  # all that it tried to load with GET, blocked or not

    @property
    def shortfalls(self) -> list[str]:
        return list(filter(None, (self.limit, "the rendered DOM was cut at max_page_bytes" if self.cut else None)))

    @property
    def notes(self) -> list[str]:
        return [f"rendered in part: {cause}" if cause is self.limit else cause for cause in self.shortfalls]


class Postponed(Exception):
    """The page's site is paused. Its visit must not hold a browser meanwhile."""


class NotRendered(Exception):
    """The page could not be rendered. The message says why, in words that follow "not rendered: "."""
