"""Whole sites of realistic pages, each made when it is asked for, so that their number costs no memory."""

from dataclasses import dataclass
from functools import lru_cache, partial

from longline.core.errors import UsageError
from longline.testweb.messages import HTML_TYPE, Reply, Request
from longline.testweb.prose import article, headline, numbers
from longline.testweb.site import NOT_FOUND, Site
from longline.testweb.theme import theme
from longline.testweb.web import TestWeb

__all__ = ["article", "generate", "page_target"]

ROBOTS = "User-agent: *\nDisallow: /admin/\nDisallow: /search\n"

_SECTIONS = ("news", "guides", "people", "places", "history", "reviews", "notes")
_THEMES = 8
_CHILDREN = 8  # links that lead down a tree of all the pages, which is what makes each reachable
_BYTES_A_WORD = 50  # of the page, for each word of its article
_FEWEST_WORDS = 60


def generate(
    web: TestWeb, hosts: int, pages_per_host: int, page_bytes: int = 45_000, links: int = 80, latency: float = 0.0
) -> list[Site]:
    """Start sites whose pages are all reachable from "/". A tenth of the links lead to the other sites.

    A page has exactly `links` links, and exactly `page_bytes` bytes unless its links and article need more.
    """
    if hosts < 1 or pages_per_host < 1:
        raise UsageError(f"a generated web needs a host and a page at least, not {hosts} and {pages_per_host}")
    if links < (1 if pages_per_host > 1 else 0):
        raise UsageError(f"{links} links a page cannot reach {pages_per_host} pages")
    first = len(web.sites)  # so that a second call makes other articles
    sites = [web.site(latency=latency) for _ in range(hosts)]
    populate(sites, pages_per_host, page_bytes, links, first)
    return sites


def populate(sites: list[Site], pages_per_host: int, page_bytes: int, links: int, first: int = 0) -> None:
    """As `generate`, on sites that exist."""
    pages = _GeneratedPages([site.url("") for site in sites], first, pages_per_host, page_bytes, links)
    for index, site in enumerate(sites):
        site.route("/robots.txt", Reply.text(ROBOTS))
        site.fallback(partial(pages.reply, index))


@lru_cache(maxsize=1 << 16)
def page_target(number: int) -> str:
    """The request target of a generated site's page. They are numbered from 0, which is "/"."""
    if number == 0:
        return "/"
    _, adjective, thing, *_ = headline(number).split()
    return f"/{_SECTIONS[number % len(_SECTIONS)]}/{adjective}-{thing}-{number}.html"


def page_number(target: str) -> int | None:
    digits = target.rpartition("-")[2].removesuffix(".html")
    number = int(digits) if digits.isdecimal() and len(digits) < 19 else 0
    return number if target == page_target(number) else None


@lru_cache(maxsize=1 << 16)
def _link(number: int) -> str:
    return f'<li class="item"><a class="link" href="{page_target(number)}">{headline(number)}</a></li>\n'


@dataclass(frozen=True)
class _GeneratedPages:
    origins: list[str]
    first_site: int
    count: int
    size: int
    links: int

    def reply(self, site: int, request: Request) -> Reply:
        number = page_number(request.target)
        if number is None or number >= self.count:
            return NOT_FOUND
        return Reply(self._render(site, number).encode(), headers=[HTML_TYPE])

    def _links(self, site: int, number: int, seed: str) -> tuple[str, str]:
        """The menu, which is the same on every page, and the page's own links."""
        fan_out = min(_CHILDREN, self.links)
        children = range(number * fan_out + 1, min((number + 1) * fan_out + 1, self.count))
        spare = self.links - fan_out
        menu = [_link(item % self.count) for item in range(spare // 3)]
        outward = min(self.links // 10, spare) if len(self.origins) > 1 else 0
        picks = numbers(f"links {seed}", self.links - len(menu) - len(children))
        own = [_link(child) for child in children] + [_link(pick % self.count) for pick in picks[outward:]]
        for pick in picks[:outward]:
            page, step = divmod(pick, len(self.origins) - 1)
            origin = self.origins[(site + 1 + step) % len(self.origins)]
            own.append(_link(page % self.count).replace('href="', f'href="{origin}'))
        return "".join(menu), "".join(own)

    def _render(self, site: int, number: int) -> str:
        seed = f"{self.first_site + site}/{number}"
        look = theme(site % _THEMES, self.size)
        title = headline(number)
        text = article(seed, max(self.size // _BYTES_A_WORD, _FEWEST_WORDS))
        paragraphs = text.replace("\n\n", "</p>\n<p>")
        menu, own = self._links(site, number, seed)
        page = (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
            f"<title>{title} | Gazette {self.first_site + site}</title>\n"
            f'<meta name="description" content="{text[: text.index(".") + 1]}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<link rel="stylesheet" href="/static/site.css">\n<style>\n{look.style}</style></head>\n'
            f'<body><header class="masthead"><nav class="menu"><ul>\n{menu}</ul></nav></header>\n'
            f'<div class="layout"><main><article><h1>{title}</h1>\n<p>{paragraphs}</p></article></main>\n'
            f'<aside class="sidebar"><h2>Read next</h2><ul>\n{own}</ul>\n{look.widgets}</aside></div>\n'
            '<footer class="footer"><p>Every word here is made up.</p></footer>\n<script>\n'
        )
        end = "</script></body></html>\n"
        room = max(self.size - len(page) - len(end), 0)
        return page + look.script[: look.script.rfind("\n", 0, room) + 1].ljust(room) + end
