"""A site that has bad days: outages of each sort, which can begin with any request, and real changes."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from itertools import count
from urllib.parse import quote

from longline.testweb.messages import HTML_TYPE, Reply, Request
from longline.testweb.prose import article, headline
from longline.testweb.site import NOT_FOUND, Site

_references = count(48_151)
# Finnish, and in words that no list of ours has.
_NOTICE = "<p>Päivitämme parhaillaan palvelimiamme. Palaamme asiaan hetken kuluttua, kiitos kärsivällisyydestänne.</p>"
_LATER = ("Last-Modified", "Fri, 01 Jan 2100 00:00:00 GMT")
_NOINDEX = '<meta name="robots" content="noindex">'


def html(title: str, body: str, status: int = 200, head: str = "") -> Reply:
    return Reply(f"<!doctype html><title>{title}</title>{head}{body}".encode(), status, [HTML_TYPE, _LATER])


def redirect(location: str, status: int = 302) -> Reply:
    return Reply(b"", status, [("Location", location)])


@dataclass
class Page:
    title: str
    text: str
    head: str = ""


class ChangingSite:
    """Its home page links to all the others. `pages`, `replies` and `design` may be changed at any time."""

    def __init__(self, site: Site, pages: int, words: int = 150) -> None:
        self.site = site
        targets = [
            "/",
            *(f"/{('kb', 'news')[number % 2]}/{headline(number)[:12].strip()}-{number}" for number in range(1, pages)),
        ]
        self.pages = {
            target.replace(" ", "-"): Page(headline(site.host + target), article(site.host + target, words))
            for target in targets
        }
        self.replies: dict[str, Reply] = {}  # in place of pages
        self.design = "plain"
        self._outage: Outage | None = None
        self._spared = 0
        site.fallback(self._answer)

    def break_down(self, outage: "Outage", after: int = 0) -> None:
        """It begins `after` so many more pages."""
        self._outage, self._spared = outage, after

    def recover(self) -> None:
        self._outage = None

    def _answer(self, request: Request) -> Reply:
        target = request.target
        if target in ("/robots.txt", "/sitemap.xml"):
            return NOT_FOUND
        self._spared -= 1
        if self._outage and self._spared < 0 and (reply := self._outage(self, target)):
            return reply
        if target in self.replies or target not in self.pages:
            return self.replies.get(target, NOT_FOUND)
        body = self.markup(target).encode()
        tag = f'"{sha256(body).hexdigest()[:16]}"'
        is_known = request.headers.get("if-none-match") == tag or request.headers.get("if-modified-since") == _LATER[1]
        return Reply(body, 304 if is_known else 200, [HTML_TYPE, ("ETag", tag)])

    def markup(self, target: str) -> str:
        page = self.pages[target]
        links = "".join(
            f'<a href="{own}">{own}</a> ' for own in (self.pages if target == "/" else list(self.pages)[:4])
        )
        text = "".join(f"<p>{paragraph}</p>" for paragraph in page.text.split("\n\n"))
        return (
            f"<!doctype html><title>{page.title}</title>{page.head}"
            f'<nav class="{self.design}">{links}</nav><main><h1>{page.title}</h1>{text}</main>'
        )


Outage = Callable[[ChangingSite, str], Reply | None]


def _notice(_site: ChangingSite, _target: str) -> Reply:
    return html("Hetkinen", _NOTICE)


def _notice_in_the_page(site: ChangingSite, target: str) -> Reply:
    title = site.pages[target].title if target in site.pages else "Hetkinen"
    echo = f"<p>{escape(target)} ({next(_references):x})</p>"
    return html(title, f'<nav><a href="/">Home</a></nav><main><h1>{title}</h1>{_NOTICE}{echo}</main>')


def _long_page(_site: ChangingSite, _target: str) -> Reply:
    return html("This domain", f"<main><p>{article('parked', 400)}</p></main>")


def _to_maintenance(status: int) -> Outage:
    return lambda _site, target: (
        html("Hetkinen", _NOTICE, status) if target == "/tauko.html" else redirect("/tauko.html")
    )


def _login(_site: ChangingSite, target: str) -> Reply:
    if not target.startswith("/login"):
        return redirect(f"/login?next={quote(target)}")
    token = f'<input type="hidden" name="token" value="{next(_references):x}">'
    return html("Welcome", f'<form method="post">{token}<input name="user"><input type="password" name="word"></form>')


def _challenge(status: int) -> Outage:
    widget = '<form method="post"><div class="g-recaptcha" data-sitekey="key"></div><button>Go on</button></form>'
    return lambda _site, _target: html("One more step", f"<p>Reference {next(_references):x}</p>{widget}", status)


OUTAGES: dict[str, Outage] = {
    "notice": _notice,
    "notice in the page": _notice_in_the_page,
    "notice with a quotation": lambda _site, _target: html("Hetkinen", f"{_NOTICE}<p>{article(next(_references), 40)}"),
    "holding page with a quotation": lambda _site, _target: html(
        "Down for maintenance", article(next(_references), 25)
    ),
    "long page": _long_page,
    "noindex stub": lambda _site, _target: html("Hetkinen", _NOTICE, head=_NOINDEX),
    "redirect to a notice": _to_maintenance(200),
    "redirect to a 503": _to_maintenance(503),
    "redirect to the home page": lambda _site, target: None if target == "/" else redirect("/", 301),
    "redirect to another host": lambda _site, target: redirect(f"http://status.invalid/?from={quote(target)}"),
    "redirect to a queue": lambda _site, _target: redirect(f"http://wait.invalid/queue/{next(_references):x}"),
    "login": _login,
    "login for a part": lambda site, target: _login(site, target) if target.startswith(("/kb", "/login")) else None,
    "challenge": _challenge(200),
    "challenge with 403": _challenge(403),
    "JSON": lambda _site, _target: Reply(b'{"error": "upstream"}', 200, [("Content-Type", "application/json")]),
    "404": lambda _site, _target: NOT_FOUND,
    "404 but for the home page": lambda _site, target: None if target == "/" else NOT_FOUND,
}
