"""What passes between the browser, the fetch workers and the parser."""

from hashlib import sha256

import msgspec
from msgspec import Struct

Fields = list[tuple[str, str]]


class Wish(Struct, frozen=True):
    """A request of the browser's."""

    method: str
    url: str
    headers: Fields
    body: bytes | None = None
    static: bool = False  # a script or a style sheet, as against data


class Errand(Struct, frozen=True):
    """A wish, with what a fetch worker must know of the page that has it."""

    wish: Wish
    own_site: bool  # only then does it carry the operator's `host_headers`
    private: bool  # only a page from a private address may reach one
    not_before: float  # a cached answer from before this time must be confirmed
    batch_id: int

    @property
    def key(self) -> str:
        """Covers all that the server sees, and so whatever its answer may vary by."""
        wish = self.wish
        seen = (wish.method, wish.url, sorted(wish.headers), wish.body, self.own_site, self.private)
        return sha256(msgspec.msgpack.encode(seen)).hexdigest()


class Answer(Struct, frozen=True):
    """A response with its body decoded, or why there is none."""

    status: int = 0
    headers: Fields = []
    body: bytes = b""
    refusal: str | None = None
    transient: bool = False  # a later try may do better
    seconds: float = 0.0  # that the server took
    at: float = 0.0  # when it was last asked

    @property
    def trouble(self) -> str | None:
        return self.refusal or (f"HTTP {self.status}" if self.status >= 400 else None)

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key.lower() == name), None)


class Rendered(Struct, frozen=True):
    html: str
    went_to: str | None  # where a script sent the visitor
    missed: list[tuple[str, Answer]]  # the requests that failed or were refused, by URL
    notes: list[str]


class Postponed(Exception):
    """The page's site is paused. Its visit must not hold a browser meanwhile."""


class NotRendered(Exception):
    """Says why, in words that follow "not rendered: "."""
